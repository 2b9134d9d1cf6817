package team

import "testing"

func TestWebOnlyEndsWithTextFromAWorkerThatSeesFiles(t *testing.T) {
	researcher := func(f *fixture, creator Caller, name string, dependsOn ...string) string {
		return f.create(creator, CreateRequest{Name: name, Type: "researcher", DependsOn: dependsOn})
	}
	// Each route gives a new researcher text from source, and returns that researcher.
	routes := map[string]func(f *fixture, source string) string{
		"its creator": func(f *fixture, source string) string { return researcher(f, f.as(source), "web") },
		"a dependency": func(f *fixture, source string) string {
			id := researcher(f, f.leader, "web", source)
			f.finish(source, "an answer")
			return id
		},
		"a finished dependency": func(f *fixture, source string) string {
			return researcher(f, f.leader, "web", f.finish(source, "an answer"))
		},
		"a message": func(f *fixture, source string) string {
			id := researcher(f, f.leader, "web")
			f.say(f.as(source), "web", "hello")
			return id
		},
		"a broadcast": func(f *fixture, source string) string {
			id := researcher(f, f.leader, "web")
			f.say(f.as(source), "", "hello")
			return id
		},
		"a message that another researcher passes on": func(f *fixture, source string) string {
			id := researcher(f, f.leader, "web")
			between := f.as(researcher(f, f.leader, "between")) // its turn began before the source spoke
			f.say(f.as(source), "between", "hello")
			f.say(between, "web", "hello")
			return id
		},
		"a fork of one that has heard it": func(f *fixture, source string) string {
			original := researcher(f, f.leader, "original")
			f.say(f.as(source), "original", "hello")
			return f.create(f.leader, CreateRequest{Name: "web", ForkFrom: original})
		},
		"AgentWait": func(f *fixture, source string) string {
			id := researcher(f, f.leader, "web")
			c := f.as(id)
			f.must(f.RecordShown(f.Context(), c, f.poll(c, f.newWait(c, f.finish(source, "an answer")))))
			return id
		},
		"AgentRead": func(f *fixture, source string) string {
			id := researcher(f, f.leader, "web")
			c := f.as(id)
			_, answer, err := f.Read(f.Context(), c, ReadRequest{Agent: source, View: TranscriptView})
			f.must(err)
			f.must(f.RecordShown(f.Context(), c, answer))
			return id
		},
	}
	var rules []rule
	for name, route := range routes {
		for _, sourceType := range []string{"explorer", "researcher"} {
			rules = append(rules, rule{name + " of type " + sourceType, func(f *fixture) {
				id := route(f, f.create(f.leader, CreateRequest{Name: "source", Type: sourceType}))
				f.say(f.leader, id, "The leader's own words change nothing.")
				f.say(f.person, id, "Nor do a person's.")
				f.equal("WebOnly", f.get(id).WebOnly, sourceType == "researcher")
			}})
		}
	}
	for settings, want := range map[string]bool{
		"tools: [WebFetch, TaskCreate, AgentCreate]":                  true,
		"tools: [WebFetch, Glob]":                                     false,
		"tools: [WebFetch], mcp_servers: {docs: {command: a-server}}": false,
	} {
		rules = append(rules, rule{"a template with " + settings, func(f *fixture) {
			f.configure("agents: {t: {description: T., " + settings + "}}")
			f.equal("WebOnly", f.get(f.create(f.leader, CreateRequest{Name: "a", Type: "t"})).WebOnly, want)
		}})
	}
	checkRules(t, rules)
}

func TestWebOnlyAndIndirectText(t *testing.T) {
	const templates = `agents:
  boss: {description: B., tools: [WebFetch, AgentCreate, AgentRead]}
  heir: {description: H., memory: project}
  scribe: {description: S., memory: project, tools: [WebFetch]}`
	boss := func(f *fixture) Caller {
		f.configure(templates)
		return f.as(f.create(f.leader, CreateRequest{Name: "boss", Type: "boss"}))
	}
	isWebOnly := func(f *fixture, creator Caller, request CreateRequest) bool {
		request.Name = "web"
		return f.get(f.create(creator, request)).WebOnly
	}
	checkRules(t, []rule{
		{"it is not told a name that a worker with files chose", func(f *fixture) {
			reader := f.start("reader")
			f.startChild(reader, "the private plan")
			c := boss(f)
			f.create(c, CreateRequest{Name: "helper", Type: "researcher"})
			unknown := errOf(f.Say(f.Context(), f.as(c.id()), SayRequest{To: "nobody", Content: "hello"}))
			for _, told := range []any{unknown, f.say(f.as(c.id()), "", "hello").Notes} {
				f.contains(told, "leader", "reader", "helper", "another worker's agent")
				f.omits(told, "private")
			}
			f.contains(f.say(f.as(reader), "", "hello").Notes, "the private plan")
		}},
		{"a check that a worker chose can show files", func(f *fixture) {
			f.equal("WebOnly", isWebOnly(f, boss(f), CreateRequest{Type: "researcher", Check: "cat README"}), false)
		}},
		{"the leader's check is its own decision", func(f *fixture) {
			f.equal("WebOnly", isWebOnly(f, f.leader, CreateRequest{Type: "researcher", Check: "true"}), true)
		}},
		{"a template that inherits its tools shares its memory with workers that see files", func(f *fixture) {
			f.equal("WebOnly", isWebOnly(f, boss(f), CreateRequest{Type: "heir"}), false)
		}},
		{"one that lists its tools does not", func(f *fixture) {
			f.equal("WebOnly", isWebOnly(f, boss(f), CreateRequest{Type: "scribe"}), true)
		}},
		{"the answer to a deletion counts when its call runs again", func(f *fixture) {
			c := boss(f)
			request := StopRequest{Agents: []string{f.create(c, CreateRequest{Name: "web", Type: "explorer"})}, Delete: true}
			c = f.as(c.id())
			f.must(errOf(f.Stop(f.Context(), c, request)))
			answer, err := f.Stop(f.Context(), c, request)
			f.must(err)
			f.must(f.RecordShown(f.Context(), c, answer))
			f.equal("WebOnly", f.get(c.id()).WebOnly, false)
		}},
	})
}

func TestADiffEndsWebOnly(t *testing.T) {
	checkGitRules(t, []rule{{"also that of a researcher", func(f *fixture) {
		c := f.as(f.create(f.leader, CreateRequest{Name: "web", Type: "researcher"}))
		other := f.create(f.leader, CreateRequest{Name: "other", Type: "researcher", Isolation: "worktree"})
		_, answer, err := f.Read(f.Context(), c, ReadRequest{Agent: other, View: DiffView})
		f.must(err)
		f.must(f.RecordShown(f.Context(), c, answer))
		f.equal("WebOnly", f.get(c.id()).WebOnly, false)
	}}})
}
