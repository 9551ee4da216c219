package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/local/sample"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/internal/provider/providers"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

func (a *app) send() *cobra.Command {
	var (
		name, run, address, secretFile string
		forge                          bool
		age                            time.Duration
	)
	cmd := &cobra.Command{
		Use:   "send {" + strings.Join(providers.Names(), " | ") + "} [FILE | -]",
		Short: "Sign and post a webhook, as a provider would",
		Long: `Sign a sample, or a file, with the stack's secret and post it.
Only the simulator knows the Thunderbit samples' jobs, so a deployed stack will park them.`,
		Example: `  scrapehook send thunderbit --local
  scrapehook send extentapi --sample product-done --run trial --local
  scrapehook send extentapi body.json --forge --local
  scrapehook send extentapi --url http://127.0.0.1:3000/hook --secret-file secret.txt`,
		Args:              takes(1, 2),
		ValidArgsFunction: completeFirst(providers.Names()...),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			p, err := providers.Named(strings.ToLower(args[0]))
			if err := errors.Join(err, ledger.CheckRun(run)); err != nil {
				return err
			}
			body, err := a.webhookBody(ctx, p, name, args[1:])
			if err != nil {
				return err
			}
			address, secret, err := a.webhookTarget(ctx, p, address, secretFile, forge)
			if err != nil {
				return err
			}
			if run != "" {
				address += map[bool]string{true: "&", false: "?"}[strings.Contains(address, "?")] + "run=" + run
			}
			status, reply, err := stack.Post(ctx, address, p.Sign(body, a.Now().Add(-age), secret), body)
			if err != nil {
				return err
			}
			t, id := a.table(), p.Identify(body).JobID
			t.add(map[string]any{"jobId": id, "statusCode": status, "body": reply}, id, status, reply)
			if status/100 != 2 {
				err = errors.New("the webhook was refused")
			}
			return errors.Join(err, t.flush())
		},
	}
	cmd.Flags().StringVar(&name, "sample", "", "the sample's `name`, such as extract-failed or product-done (default distill-completed or article-done)")
	cmd.Flags().StringVar(&run, "run", "", "the job's `label`")
	cmd.Flags().StringVar(&address, "url", "", "post to this `URL` in place of the stack's, as for sam local start-api")
	cmd.Flags().StringVar(&secretFile, "secret-file", "", "the `file` with the secret to sign with; with --url, no stack is needed")
	cmd.Flags().BoolVar(&forge, "forge", false, "sign with a wrong secret")
	cmd.Flags().DurationVar(&age, "age", 0, "date the signature this long ago")
	var names []string
	for _, s := range sample.All() {
		names = append(names, s.Name)
	}
	complete(cmd, "sample", names...)
	return cmd
}

// webhookTarget takes from the stack whichever of the address and the secret it is not given.
func (a *app) webhookTarget(ctx context.Context, p provider.Provider, address, secretFile string, forge bool) (_, secret string, err error) {
	if forge {
		secret = rand.Text()
	} else if secretFile != "" {
		if secret, err = a.readSecret(ctx, secretFile, "Signing secret"); err != nil || strings.TrimSpace(secret) == "" {
			return "", "", cmp.Or(err, fmt.Errorf("%s holds no secret", secretFile))
		}
	}
	if address != "" && secret != "" {
		return address, strings.TrimSpace(secret), nil
	}
	s, err := a.openToChange(ctx)
	if err != nil {
		return "", "", err
	}
	if secret == "" {
		secret, err = s.Secret(ctx, p.SigningSecret.Name)
	}
	return cmp.Or(address, s.Routes[p.Name].URL), strings.TrimSpace(secret), err
}

func (a *app) webhookBody(ctx context.Context, p provider.Provider, sampleName string, files []string) ([]byte, error) {
	if len(files) == 0 {
		s, err := sample.Find(p.Name, sampleName)
		return s.Body, err
	}
	if sampleName != "" {
		return nil, errors.New("give a file or --sample, not both")
	}
	return a.readText(ctx, files[0])
}
