package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/local/devstack"
	"github.com/scrapehook/scrapehook/internal/provider/extentapi"
	"github.com/scrapehook/scrapehook/pkg/result"
	"github.com/scrapehook/scrapehook/pkg/thunderbit/thunderbittest"
)

// A scene is a command of the demo, and what it must print for the demo to go on.
type scene struct {
	title, command, stdin string
	status                int
	want                  string
}

const sheet = `SKU,Name,URL
00410,Kettle,https://shop.example/kettle
00420,Toaster,https://shop.example/toaster
00430,Whisk,https://gone.invalid/whisk
00440,Mug,https://shop.example/mug
00450,Mug (gift),https://shop.example/mug
`

var scenes = []scene{
	{
		title: "A run takes the list to one table, with a row for each of yours. The repeated URL is paid for once.", stdin: sheet,
		command: "run start prices extract - --keep SKU --schema price.json --format table", want: `{"SKU":"00450"}  4`,
	},
	{title: "Starting it again pays for nothing.", stdin: sheet, command: "run start prices extract - --keep SKU --schema price.json", want: "5 of 5 done: 4 ok, 1 failed"},
	{title: "ExtentAPI sends an article.", command: "send extentapi --sample article-done", want: "accepted"},
	{title: "And a product.", command: "send extentapi --sample product-done", want: "accepted"},
	{title: "It sends the product again, which changes nothing.", command: "send extentapi --sample product-done", want: "duplicate"},
	{title: "Someone without the secret is turned away.", command: "send thunderbit --forge", status: 1, want: "mismatch"},
	{title: "Three jobs, each with one file and one event.", command: "list", want: "3 of 4 ok"},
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
				OnEvent: func(detailType, detail string) {
					if detailType == result.RunCompleted {
						events <- detailType + " " + detail
					}
				},
			})
			if err != nil {
				return err
			}
			defer server.Close()

			fmt.Fprintln(a.Stdout, "Both providers are simulated here, and AWS is emulated. The handlers are the ones that you deploy.")
			schema, err := os.CreateTemp("", "price-*.json")
			if err != nil {
				return err
			}
			defer func() { _ = os.Remove(schema.Name()) }()
			_, err = schema.WriteString(`{"price":{"type":"NUMBER"}}`)
			if err := cmp.Or(err, schema.Close()); err != nil {
				return err
			}
			fmt.Fprintf(a.Stdout, "\n# Here is a spreadsheet, as CSV.\n%s", sheet)
			for _, s := range scenes {
				if err := a.play(ctx, s, schema.Name(), server); err != nil {
					return err
				}
			}
			fmt.Fprintf(a.Stdout, "\n# The run ended with this event, for your own code.\n%s\n", <-events)
			fmt.Fprintln(a.Stdout, "\nTo try it yourself, run scrapehook dev, and add --local to any of these commands.")
			return nil
		},
	}
}

func (a *app) play(ctx context.Context, s scene, schema string, server *devstack.Server) error {
	fmt.Fprintf(a.Stdout, "\n# %s\n$ scrapehook %s\n", s.title, s.command)
	var stdout, stderr bytes.Buffer
	env, args := a.Env, append(strings.Fields(s.command), "--local="+server.AWSURL)
	env.Stdin, env.Stdout, env.Stderr = strings.NewReader(s.stdin), io.MultiWriter(a.Stdout, &stdout), &stderr
	if i := slices.Index(args, "price.json"); i >= 0 {
		args[i] = schema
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
