package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/internal/provider/providers"
	"github.com/scrapehook/scrapehook/internal/tool/diagnose"
)

func (a *app) verify() *cobra.Command {
	var name, secretFile, at string
	var window time.Duration
	cmd := &cobra.Command{
		Use:   "verify {FILE | -}",
		Short: "Say why a captured request's signature fails",
		Long: `Say why a signature fails, offline. The file is an API Gateway event, or an HTTP request as text.
The secret comes from --secret-file, from the stack if one is named, or else from a hidden prompt or stdin.`,
		Example: `  scrapehook verify request.txt
  echo whsec_local_thunderbit | scrapehook verify events/thunderbit-stale.json
  scrapehook verify request.txt --at 2026-04-26T10:05:23Z --stack scrapehook`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := a.readText(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			capture, err := diagnose.Parse(text)
			if err != nil {
				return err
			}
			p, known := capture.Provider()
			if name != "" {
				if p, err = providers.Named(strings.ToLower(name)); err != nil {
					return err
				}
			} else if !known {
				return errors.New("the request has no provider's signature header: the sender has no secret, or a proxy dropped the header")
			}
			p.Scheme.Window = cmp.Or(window, p.Scheme.Window)
			arrived, err := parseTime(at, a.Now())
			if err != nil {
				return err
			}
			if capture.ArrivedAt = cmp.Or(arrived, capture.ArrivedAt); capture.ArrivedAt.IsZero() {
				capture.ArrivedAt = a.Now()
				a.say("The capture has no time of arrival, so it is judged as of now. For another time, pass --at.")
			}
			secret, err := a.verifyingSecret(cmd.Context(), p, secretFile, args[0])
			if err != nil {
				return err
			}
			return a.printFindings(p, diagnose.Explain(p, capture, secret))
		},
	}
	cmd.Flags().StringVar(&name, "provider", "", "whose rules to apply, by `name` (default: from the route or the headers)")
	cmd.Flags().StringVar(&secretFile, "secret-file", "", "the `file` that holds the secret")
	cmd.Flags().StringVar(&at, "at", "", "the `time` that the request arrived (default: from the capture, or now)")
	cmd.Flags().DurationVar(&window, "window", 0, "the replay window, if the stack's is not the provider's own")
	complete(cmd, "provider", providers.Names()...)
	return cmd
}

func (a *app) verifyingSecret(ctx context.Context, p provider.Provider, file, capture string) (string, error) {
	if file == "" && a.target.stack+a.target.local != "" {
		s, err := a.open(ctx)
		if err != nil {
			return "", err
		}
		return s.Secret(ctx, p.SigningSecret.Name)
	}
	if file = cmp.Or(file, "-"); file == capture {
		return "", errors.New("the request and the secret cannot both come from there: pass --secret-file")
	}
	secret, err := a.readSecret(ctx, file, "Signing secret")
	if err == nil && strings.TrimSpace(secret) == "" {
		err = errors.New("no secret was given: pipe it in, or pass --secret-file or --stack")
	}
	return secret, err
}

func (a *app) printFindings(p provider.Provider, findings []diagnose.Finding) (verdict error) {
	if findings == nil {
		findings = []diagnose.Finding{{Code: "ok", Message: "The " + p.Name + " signature is right, and within its window."}}
	} else {
		verdict = errors.New("the request does not verify")
	}
	t := a.table()
	for _, f := range findings {
		t.add(f, f.Code, f.Message)
	}
	return errors.Join(verdict, t.flush())
}
