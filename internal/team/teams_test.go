package team

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func TestTeams(t *testing.T) {
	checkRules(t, []rule{
		{"creating a team again keeps its members and, if none is given, its description", func(f *fixture) {
			f.must(errOf(f.CreateTeam(f.Context(), f.leader, "works", "build bridges")))
			f.create(f.leader, CreateRequest{Team: "works", Name: "a"})
			f.must(errOf(f.CreateTeam(f.Context(), f.leader, "WORKS", "")))
			b := f.create(f.leader, CreateRequest{Team: "works", Name: "b"})
			f.equal("the description", f.specOf(b).Placeholders.TeamDescription, "build bridges")
			f.equal("members", names(f.list(f.leader, "works")), "b a")
		}},
		{"deleting a team removes its members, and no other's", func(f *fixture) {
			f.start("kept")
			doomed := f.create(f.leader, CreateRequest{Team: "passing", Name: "doomed"})
			f.contains(f.list(f.leader, "").Notes, "Other teams in this workspace: passing")
			f.must(errOf(f.DeleteTeam(f.Context(), f.leader, "passing", false)))
			f.contains(errOf(f.Agent(f.Context(), f.leader, "", doomed)), "no agent")
			f.omits(f.list(f.leader, "").Notes, "passing")
			f.equal("members", names(f.list(f.leader, "")), "kept")
		}},
		{"deleting an unknown team is an error, but the default one always exists", func(f *fixture) {
			f.contains(errOf(f.DeleteTeam(f.Context(), f.leader, "nowhere", false)), `no team "nowhere"`, "the teams are: default")
			f.must(errOf(f.DeleteTeam(f.Context(), f.leader, "default", false)))
		}},
		{"a list is paged, newest first and without responses", func(f *fixture) {
			var want, got []string
			for n := range 60 {
				want = append(want, f.create(f.leader, CreateRequest{Name: fmt.Sprint(n), Model: "openai/" + strings.Repeat("m", 200)}))
			}
			f.finish(want[59], "the result")
			slices.Reverse(want)
			first := f.list(f.leader, "")
			second, err := f.List(f.Context(), f.leader, "", first.NextOffset)
			f.must(err)
			for _, entry := range slices.Concat(first.Agents, second.Agents) {
				got = append(got, entry.ID)
			}
			f.equal("ids", got, want)
			f.equal("the offsets", []int{first.NextOffset, second.NextOffset}, []int{len(first.Agents), 0})
			f.withinLimit(first.Report)
			f.omits(first.Text(), "the result")
			f.contains(errOf(f.List(f.Context(), f.leader, "", -1)), `"offset"`)
			past, err := f.List(f.Context(), f.leader, "", 500)
			f.must(err)
			f.equal("past the end", names(past), "")
		}},
		{"a list has each prompt's first 100 characters and its agent's time, in both forms", func(f *fixture) {
			start := "Mend\n" + strings.Repeat("é", 90)
			id := f.create(f.leader, CreateRequest{Name: "long", Prompt: start + apiKey + strings.Repeat(" and more", 50)})
			f.create(f.leader, CreateRequest{Name: "short", Prompt: "Look.", Check: "make", OutputSchema: "{}"})
			time.Sleep(time.Hour)
			f.finish(id, "ok")
			list := f.list(f.leader, "")
			f.equal("the short task", list.Agents[0].Task, "Look.")
			f.equal("characters", len([]rune(list.Agents[1].Task)), 100)
			f.contains(list.Agents[1].Task, start)
			f.omits(list.Agents[1].Task, apiKey[:5])
			f.contains(string(JSON(list.Report)), `"updated_at":"2000-01-01T00:00:00Z"`, `"updated_at":"2000-01-01T01:00:00Z"`)
			f.contains(list.Text(), "Task: Look.\nUpdated: 2000-01-01T00:00:00Z", "Task: Mend é")
			f.omits(string(JSON(f.ends(id).Report)), `"task"`, "updated_at")
		}},
		{"a person's roster has the team's own approvals and messages, and results uncut", func(f *fixture) {
			long := strings.Repeat("word ", 8000)
			for _, team := range []string{"default", "other"} {
				id := f.create(f.leader, CreateRequest{Team: team, Name: "asker"})
				f.say(f.as(id), "leader", "from "+team)
				f.ask(id, "for "+team)
			}
			f.finish(f.start("a"), long)
			roster, err := f.Roster(f.Context(), f.person, "", true)
			f.must(err)
			f.contains(roster.Text(), long, "from default", "for default")
			f.omits(roster.Text(), "other")
			f.equal("the other team", roster.Others[0].Name, "other")
		}},
		{"summaries have the caller's workspace first, and there the team with the newest agent", func(f *fixture) {
			f.create(f.leader, CreateRequest{Team: "early", Name: "a"})
			f.create(f.leader, CreateRequest{Team: "late", Name: "a"})
			f.create(Caller{User: LocalUser, Workspace: filepath.Join(f.root, "away")}, CreateRequest{Team: "away", Name: "a"})
			page, err := f.Summaries(f.Context(), f.person, db.TeamFilter{}, db.Paging{Size: 3})
			f.must(err)
			all := page.Rows
			f.equal("teams", []string{all[0].Name, all[1].Name, all[2].Name}, []string{"late", "early", "away"})
		}},
	})
}
