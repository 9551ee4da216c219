// Package deploy holds the tests that take the template through the real SAM
// CLI to MiniStack, an emulator that runs the built functions and enforces IAM.
// They run only under `make test-deploy`.
package deploy
