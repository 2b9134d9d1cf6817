package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// addCommands adds the subcommands, in the groups that help shows. stdio is also what runs when none is named.
func (c *cli) addCommands(root *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	const setUp = "Set up:"
	stdio := c.stdioCommand()
	root.RunE = stdio.RunE
	group(setUp, c.loginCommand(), c.installCommand(), c.doctorCommand(), c.trustCommand(), c.validateCommand())
	group("Work with a team:", c.runCommand(), c.agentsCommand(), c.waitCommand(), c.logsCommand(), c.sayCommand(),
		c.approveCommand(), c.grantsCommand(), c.stopCommand(), c.diffCommand(), c.mergeCommand(), c.uiCommand())
	group("Serve:", stdio, c.serveCommand(), c.workerCommand())
	group("Look after the store:", c.exportCommand(), c.importCommand(), c.pruneCommand())
	root.AddCommand(c.versionCommand())

	// cobra makes the commands completion and help itself, without examples.
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  mcp-subagents help run\n  mcp-subagents help settings"
		case "completion":
			cmd.GroupID = setUp
			describeCompletion(cmd)
		}
	}
}

func describeCompletion(cmd *cobra.Command) {
	examples := map[string]string{
		"bash":       "  source <(mcp-subagents completion bash)    # in ~/.bashrc",
		"zsh":        "  source <(mcp-subagents completion zsh)     # in ~/.zshrc, after compinit",
		"fish":       "  mcp-subagents completion fish > ~/.config/fish/completions/mcp-subagents.fish",
		"powershell": "  mcp-subagents completion powershell | Out-String | Invoke-Expression",
	}
	cmd.Short = "Have your shell complete commands, agents, approvals and templates"
	for _, shell := range cmd.Commands() {
		shell.Example = examples[shell.Name()]
		cmd.Example = strings.TrimLeft(cmd.Example+"\n"+shell.Example, "\n")
	}
}
