package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/metrics"
	"github.com/scrapehook/scrapehook/internal/local/devstack"
	"github.com/scrapehook/scrapehook/internal/local/loopback"
	"github.com/scrapehook/scrapehook/internal/provider/providers"
	"github.com/scrapehook/scrapehook/internal/tool/console"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/internal/weburl"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

func (a *app) dev() *cobra.Command {
	var cfg devstack.Config
	var samEnv string
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run the whole stack on this machine",
		Long: `Run the production handlers against an embedded AWS emulator and a simulated Thunderbit.
Stdout holds the events, and nothing else. It never calls AWS, and calls Thunderbit only with --spend-credits.
THUNDERBIT_API_KEY replaces the simulator's key.`,
		Example: `  scrapehook dev --data .scrapehook
  scrapehook dev --forward-to http://127.0.0.1:5678/webhook/pages
  scrapehook dev --spend-credits --data .scrapehook-live
  scrapehook dev --drop-webhooks --sweep-every 5s`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.Simulator.APIKey = strings.TrimSpace(a.Getenv("THUNDERBIT_API_KEY"))
			if err := checkDev(cfg); err != nil {
				return err
			}
			if cfg.Live {
				cfg.ThunderbitURL = cmp.Or(cfg.ThunderbitURL, thunderbit.DefaultBaseURL)
			}
			if (cfg.Live || cfg.DataDir != "") && !cmd.Flags().Changed("sweep-every") { // there, more depends on polls
				cfg.SweepEvery = 5 * time.Second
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
			err = a.sayReady(server, cfg)
			<-cmd.Context().Done()
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Listen, "listen", "127.0.0.1:8787", "the `address` for webhooks, /healthz and /console/")
	flags.StringVar(&cfg.AWSListen, "aws-listen", defaultAWSListen, "the `address` of the emulator, which --local talks to")
	flags.StringVar(&cfg.ThunderbitURL, "thunderbit-url", "", "a base `URL`, up to /batch, to call in place of the simulator")
	flags.DurationVar(&cfg.SweepEvery, "sweep-every", time.Minute, "how often the sweeper runs; 5s with --data or --spend-credits")
	flags.BoolVar(&cfg.Live, "spend-credits", false, "call the live Thunderbit with THUNDERBIT_API_KEY, which costs real credits")
	flags.StringVar(&cfg.DataDir, "data", "", "the `folder` that keeps records, files, secrets and queued work (default nothing is kept)")
	flags.StringVar(&cfg.ForwardTo, "forward-to", "", "the `URL` to post each event to, signed as Standard Webhooks, or "+devstack.Discard)
	flags.DurationVar(&cfg.Simulator.RunFor, "job-time", time.Second, "how long a simulated job runs")
	flags.BoolVar(&cfg.Simulator.DropWebhooks, "drop-webhooks", false, "have the simulator send no webhooks")
	flags.StringVar(&samEnv, "sam-env", "", "write the `file` for sam local --env-vars")
	return cmd
}

func checkDev(cfg devstack.Config) error {
	switch {
	case cfg.SweepEvery <= 0:
		return errors.New("--sweep-every must be more than zero")
	case cfg.ThunderbitURL != "" && !weburl.Is(cfg.ThunderbitURL):
		return errors.New("--thunderbit-url must be a URL, such as http://127.0.0.1:9000/openapi/v1")
	case cfg.ForwardTo != "" && cfg.ForwardTo != devstack.Discard && !weburl.Is(cfg.ForwardTo):
		return errors.New("--forward-to must be a URL, such as http://127.0.0.1:5678/webhook/pages")
	case cfg.Live && cfg.Simulator.APIKey == "":
		return errors.New("--spend-credits needs your key in THUNDERBIT_API_KEY")
	case cfg.Live && !loopback.Is(cfg.AWSListen):
		return errors.New("the emulator gives its secrets to anyone, so with --spend-credits it listens only on loopback")
	}
	return nil
}

func (a *app) sayReady(server *devstack.Server, cfg devstack.Config) error {
	t, try, note := newTable(a.Stderr, false), "send thunderbit", ""
	if cfg.Live {
		try, note = "run start first distill https://example.com --format table", " (LIVE: each URL costs credits)"
	} else if cfg.ThunderbitURL == "" {
		note = " (simulated)"
	}
	t.field("Webhooks", server.URL+"/webhooks/"+strings.Join(providers.Names(), " and /webhooks/"))
	t.field("Console", server.URL+"/console/runs")
	t.field("AWS", server.AWSURL+" (emulated)")
	t.field("Thunderbit", server.Template.Values["ThunderbitBaseUrl"]+note)
	t.field("Data", cfg.DataDir)
	if server.Forwards() {
		t.field("Forwarding", "for the secret, run scrapehook secret show forward-secret --local")
	}
	t.field("Try", "scrapehook "+try+" "+target{local: server.AWSURL}.flags())
	return t.flush()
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
