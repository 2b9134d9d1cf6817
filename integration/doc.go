// Package integration tests the built binary from outside. The MCP client, the processes, the files and the database
// are real; only the model is scripted.
//
// Each test starts with newWorld, which gives it a home, a workspace, a store and a model of its own. A test waits for
// events and never asserts on speed. Flags for the package:
//
//	-binary PATH   test this binary, and build none
//	-clis DIR      also run workers on the agent CLIs that npm installed into DIR, with only loopback for a network
//	-kills N       how often each crash test kills a server
//	-seed N        the seed of the crash tests
package integration
