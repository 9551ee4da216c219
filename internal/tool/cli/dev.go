package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/metrics"
	"github.com/scrapehook/scrapehook/internal/local/devstack"
	"github.com/scrapehook/scrapehook/internal/provider/providers"
	"github.com/scrapehook/scrapehook/internal/tool/console"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
)

func (a *app) dev() *cobra.Command {
	var cfg devstack.Config
	var samEnv string
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run the whole stack on this machine",
		Long: `Run the production handlers against an embedded AWS emulator and a simulated Thunderbit.
Each event is printed on stdout. Nothing is kept after it stops, and it never calls AWS.
THUNDERBIT_API_KEY replaces the simulator's key.`,
		Example: `  scrapehook dev
  scrapehook dev --drop-webhooks --sweep-every 5s`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cfg.SweepEvery <= 0 {
				return errors.New("--sweep-every must be more than zero")
			}
			if u, err := url.Parse(cfg.ThunderbitURL); cfg.ThunderbitURL != "" && (err != nil || u.Host == "") {
				return errors.New("--thunderbit-url must be a URL, such as http://127.0.0.1:9000/openapi/v1")
			}
			var stdout sync.Mutex
			cfg.OnEvent = func(detailType, detail string) {
				stdout.Lock()
				defer stdout.Unlock()
				fmt.Fprintf(a.Stdout, `{"detail-type":%q,"detail":%s}`+"\n", detailType, safe.Text(detail))
			}
			refusals := new(console.Refusals)
			cfg.OnRefused = refusals.Add
			cfg.Console = func(server *devstack.Server) (http.Handler, error) {
				s, err := localStack(server)
				return console.New(s, refusals), err
			}
			cfg.Log = slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{ReplaceAttr: forPeople})
			cfg.Simulator.APIKey = strings.TrimSpace(a.Getenv("THUNDERBIT_API_KEY"))

			server, err := devstack.Start(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			defer server.Close()
			if samEnv != "" {
				if err := os.WriteFile(samEnv, server.SAMEnv(), 0o666); err != nil {
					return err
				}
			}
			t := newTable(a.Stderr, false)
			t.add(nil, "Webhooks", server.URL+"/webhooks/"+strings.Join(providers.Names(), " and /webhooks/"))
			t.add(nil, "Console", server.URL+"/console/")
			t.add(nil, "AWS", server.AWSURL+" (emulated)")
			t.add(nil, "Thunderbit", cmp.Or(cfg.ThunderbitURL, server.Template.Values["ThunderbitBaseUrl"]+" (simulated)"))
			t.add(nil, "Try", "scrapehook send thunderbit "+target{local: server.AWSURL}.flags())
			err = t.flush()
			<-cmd.Context().Done()
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Listen, "listen", "127.0.0.1:8787", "the `address` for webhooks, /healthz and /console/")
	flags.StringVar(&cfg.AWSListen, "aws-listen", defaultAWSListen, "the `address` of the emulator, which --local talks to")
	flags.StringVar(&cfg.ThunderbitURL, "thunderbit-url", "", "a base `URL`, up to /batch, to call in place of the simulator")
	flags.DurationVar(&cfg.SweepEvery, "sweep-every", time.Minute, "how often the sweeper runs")
	flags.BoolVar(&cfg.Simulator.DropWebhooks, "drop-webhooks", false, "have the simulator send no webhooks")
	flags.StringVar(&samEnv, "sam-env", "", "write the `file` for sam local --env-vars")
	return cmd
}

// forPeople trims a function's log line of what only CloudWatch needs.
func forPeople(_ []string, attr slog.Attr) slog.Attr {
	switch attr.Key {
	case slog.TimeKey:
		return slog.String(attr.Key, attr.Value.Time().Format(time.TimeOnly))
	case metrics.Key, "stack", "requestId", "gatewayRequestId":
		return slog.Attr{}
	}
	return attr
}
