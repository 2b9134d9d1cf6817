package integration

import "testing"

func inBackground(command string) reply {
	return call("Bash", args{"command": command, "run_in_background": true})
}

func TestABackgroundCommandLastsThroughAWaitInTwoWindows(t *testing.T) {
	for _, end := range []string{"finish", "stop"} {
		t.Run(end, func(t *testing.T) {
			w := newWorld(t, "MODE=bypass")
			server := w.lingerer()
			ask := call("TeamSay", args{"to": "leader", "content": "may I?", "wait_seconds": longWait})
			job := w.script(inBackground(server.command), bash("mkdir sub; cd sub"), ask, bash("pwd"),
				call("BashOutput", args{"bash_id": "bash_1"}), say("ok"))
			first := w.stdio()
			first.call("AgentCreate", args{"name": "a", "prompt": job, "wait_seconds": longWait})
			server.started()
			second := w.stdio()
			if end == "stop" {
				second.stop("a")
				server.died()
				return
			}
			is(t, second.ask("a", "yes"), done)
			results := w.last(job).Results()
			contains(t, results[3], "/sub\n")
			contains(t, results[4], "still running")
			server.died()
		})
	}
}

func TestAfterACrashAWorkerIsToldOfItsBackgroundCommands(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	server := w.lingerer()
	next := w.hold(inBackground("true"))
	job := w.script(inBackground(server.command), next, say("ok"))
	ide := w.stdio()
	ide.start("a", job)
	next.reached()
	server.started()
	ide.kill()
	server.died()
	next.Release()
	is(t, w.stdio().wait("a"), done)
	contains(t, w.last(job).Results()[1], "The server was restarted", "bash_2")
}
