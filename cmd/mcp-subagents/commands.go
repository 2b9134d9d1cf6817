package main

import "github.com/spf13/cobra"

// commands lists the subcommands. help.go puts them in groups.
func (c *cli) commands() []*cobra.Command {
	return []*cobra.Command{
		c.runCommand(),
		c.agentsCommand(),
		c.logsCommand(),
		c.sayCommand(),
		c.approveCommand(),
		c.stopCommand(),
		c.diffCommand(),
		c.mergeCommand(),
		c.uiCommand(),
		c.doctorCommand(),
		c.stdioCommand(),
		c.serveCommand(),
		c.workerCommand(),
		c.exportCommand(),
		c.importCommand(),
		c.pruneCommand(),
		c.versionCommand(),
		c.installCommand(),
		c.loginCommand(),
		c.trustCommand(),
		c.validateCommand(),
	}
}
