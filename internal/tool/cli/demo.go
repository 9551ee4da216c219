package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/local/devstack"
	"github.com/scrapehook/scrapehook/internal/provider/extentapi"
	"github.com/scrapehook/scrapehook/pkg/thunderbit/thunderbittest"
)

// A scene is a command of the demo, and what it must print for the demo to go on.
type scene struct {
	title, command, stdin string
	status                int
	want                  string
}

var scenes = []scene{
	{
		"Submit five URLs. Thunderbit's webhook comes back, and the worker collects three pages of rows.",
		"submit distill - --run demo --wait --format table",
		"https://example.com/\nhttps://example.com/pricing\nhttps://example.org/blog\nhttps://gone.invalid/\nhttps://example.net/docs\n",
		0, "https://example.net/docs",
	},
	{title: "ExtentAPI sends an article.", command: "send extentapi --sample article-done", want: "accepted"},
	{title: "And a product.", command: "send extentapi --sample product-done", want: "accepted"},
	{title: "It sends the product again, which changes nothing.", command: "send extentapi --sample product-done", want: "duplicate"},
	{title: "Someone without the secret is turned away.", command: "send thunderbit --forge", status: 1, want: "mismatch"},
	{title: "Three jobs, each with one file and one event.", command: "list", want: "4 of 5 ok"},
	{title: "ExtentAPI's results are rows like any other.", command: "results ext_article_done ext_product_done --format table", want: "Kettle"},
}

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch the whole path once, with simulated providers",
		Example: "  scrapehook demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), time.Minute)
			defer cancel()
			events := make(chan string, len(scenes))
			server, err := devstack.Start(ctx, devstack.Config{
				Simulator: thunderbittest.Config{MaxPageSize: 2},
				OnEvent:   func(detailType, detail string) { events <- detailType + " " + detail },
			})
			if err != nil {
				return err
			}
			defer server.Close()

			fmt.Fprintln(a.Stdout, "Both providers are simulated here, and AWS is emulated. The handlers are the ones that you deploy.")
			for _, s := range scenes {
				if err := a.play(ctx, s, server); err != nil {
					return err
				}
			}
			fmt.Fprintf(a.Stdout, "\n# Your own code gets events like this one.\n%s\n", <-events)
			fmt.Fprintln(a.Stdout, "\nTo try it yourself, run scrapehook dev, and add --local to any of these commands.")
			return nil
		},
	}
}

func (a *app) play(ctx context.Context, s scene, server *devstack.Server) error {
	fmt.Fprintf(a.Stdout, "\n# %s\n$ scrapehook %s\n", s.title, s.command)
	var stdout, stderr bytes.Buffer
	env, args := a.Env, append(strings.Fields(s.command), "--local="+server.AWSURL)
	env.Stdin, env.Stdout, env.Stderr = strings.NewReader(s.stdin), io.MultiWriter(a.Stdout, &stdout), &stderr
	if args[0] == "submit" {
		args = append(args, "--resume-dir", os.TempDir())
	}
	if status := Run(ctx, args, env); status != s.status || !strings.Contains(stdout.String(), s.want) {
		return fmt.Errorf("the demo expected %q here:\n%s", s.want, &stderr)
	}
	local, err := localStack(server)
	if err != nil {
		return err
	}
	for {
		backlog, err := local.Ledger.Backlog(ctx, extentapi.Provider.Name, 1)
		if err != nil || len(backlog) == 0 {
			return err
		}
		if err := a.sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
