// Package clients tests the server with programs from outside the project: real MCP clients, the official conformance
// suite, and the ways in which people get a binary. Only the models are scripted.
//
// The tests run on request, on Linux with bubblewrap, in a network that has only loopback, since clients call home:
//
//	-clients DIR   drive the packages that npm installed into DIR; a test names the one that it lacks
//	-packages      build a release archive for this machine, and `go install` from a local git URL
//	-binary PATH   with -clients: test this binary, and build none
package clients
