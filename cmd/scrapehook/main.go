// Command scrapehook submits jobs to a scrapehook stack, shows and repairs what
// it holds, and runs one locally.
package main

import (
	"os"

	"github.com/scrapehook/scrapehook/internal/tool/cli"
)

func main() { os.Exit(cli.Main()) }
