package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/scrapehook/scrapehook/internal/aws/secrets"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

func (a *app) secret() *cobra.Command {
	var revoke bool
	var secretNames []string
	known := map[string]provider.Secret{}
	for _, secret := range stack.Secrets() {
		secretNames, known[secret.Name] = append(secretNames, secret.Name), secret
	}
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Set, show or rotate a secret",
		Long: "Set, show or rotate one of " + strings.Join(secretNames, ", ") + `.
A value comes from a hidden prompt or from stdin, never from an argument.`,
		Example: `  scrapehook secret set thunderbit-api-key --stack scrapehook
  scrapehook secret rotate thunderbit-webhook-secret --revoke --stack scrapehook`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, sub := range []*cobra.Command{{
		Use:     "set NAME",
		Short:   "Store a value that you give",
		Example: "  scrapehook secret set extentapi-secret --stack scrapehook < secret.txt",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.setSecret(cmd.Context(), known[args[0]], false, revoke)
		},
	}, {
		Use:     "rotate NAME",
		Short:   "Replace a value: with a random one where the stack chooses it, and otherwise with one that you give",
		Example: "  scrapehook secret rotate thunderbit-webhook-secret --stack scrapehook",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.setSecret(cmd.Context(), known[args[0]], known[args[0]].Prefix != "", revoke)
		},
	}, {
		Use:     "show NAME",
		Short:   "Print the current value",
		Example: "  scrapehook secret show thunderbit-webhook-secret --stack scrapehook",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.showSecret(cmd.Context(), args[0]) },
	}} {
		sub.ValidArgs = secretNames
		sub.Args = func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(secretNames, args[0]) { // without quoting it: it could be the value
				return fmt.Errorf("give only the secret's name, one of %s: a value is never an argument", strings.Join(secretNames, ", "))
			}
			return nil
		}
		if sub.Name() != "show" {
			sub.Flags().BoolVar(&revoke, "revoke", false, "stop accepting the old value within a minute, as after a leak")
		}
		cmd.AddCommand(sub)
	}
	return cmd
}

func (a *app) showSecret(ctx context.Context, name string) error {
	s, err := a.open(ctx)
	if err != nil {
		return err
	}
	value, err := s.Secret(ctx, name)
	if err != nil {
		return err
	}
	if name == stack.ForwardSecret.Name { // as every verifier takes it
		value = stack.ForwardSecret.Prefix + strings.TrimPrefix(value, stack.ForwardSecret.Prefix)
	}
	t := a.table()
	t.add(map[string]string{"name": name, "value": value}, value)
	return t.flush()
}

func (a *app) setSecret(ctx context.Context, secret provider.Secret, generate, revoke bool) error {
	s, err := a.openToChange(ctx)
	if err != nil {
		return err
	}
	name := secret.Name
	stored, err := s.SecretNamed(name)
	if err != nil {
		return err
	}
	value := secret.Prefix + (rand.Text() + rand.Text())[:48]
	if !generate {
		if value, err = a.readSecret(ctx, "-", "New value of "+name); err != nil {
			return err
		}
		if value = strings.TrimSpace(value); value == "" || strings.ContainsFunc(value, unicode.IsControl) || !utf8.ValidString(value) {
			return errors.New("the value must be one line of text, so nothing was changed")
		}
	}
	if _, err := standardwebhooks.NewWebhook(value); err != nil && secret == stack.ForwardSecret {
		return errors.New("the value must be base64, with or without whsec_ before it, so nothing was changed")
	}
	current, err := stored.Get(ctx)
	if err != nil && !errors.Is(err, secrets.ErrUnset) {
		return err
	}
	if value == current && !revoke { // storing it again would end the overlap of the one before
		a.say("%s has that value already.", name)
		return nil
	}
	if err := stored.Set(ctx, value, revoke); err != nil {
		return err
	}

	a.say("Set %s.", name)
	switch {
	case current == "":
	case secret.Role == provider.APIKey && revoke:
		a.say("The stack stops using the old key within a minute. Only the provider can make it invalid: delete it there.")
	case secret.Role == provider.APIKey:
	case !revoke:
		a.say("The old value stays valid for the stack's RotationOverlapHours. If it has leaked, do this again with --revoke.")
	case secret.Role == provider.SignsEachJob:
		a.say("Older values stop working within a minute. Running jobs still sign with them, and are collected only if tracked.")
	default:
		a.say("Older values stop working within a minute.")
	}
	return nil
}
