// Package e2e holds the tests that run the production handlers together,
// through the real SDK, against an emulator and on a simulated clock.
//
// Whatever a test is about, its world also checks each AWS call against the
// caller's role in the template, and each file and event against the guarantees.
package e2e
