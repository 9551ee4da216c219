package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/secrets"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/internal/service/sweep"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

const (
	longWait = 30 * time.Minute // as for the backlog's alarm
	overdue  = 5 * time.Minute  // several sweeps
	// mostCounted keeps a check quick on a stack in deep trouble.
	mostCounted = 1000
)

// A checkup is the result of one check. It has passed if it needs no fix.
type checkup struct{ detail, fix string }

func passed(format string, args ...any) checkup { return checkup{detail: fmt.Sprintf(format, args...)} }

func unable(err error) checkup {
	return checkup{err.Error(), "Check your connection, and that your AWS identity has the permissions in docs/cli.md."}
}

func (a *app) doctor() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a stack, and say how to fix what is wrong",
		Long:  "Check a stack from its secrets to its dead letters. It spends no credits, and sends each route one forgery.",
		Example: `  scrapehook doctor --stack scrapehook
  scrapehook doctor --provider thunderbit --stack scrapehook`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			names, err := parseProviders(only)
			if err != nil {
				return err
			}
			s, err := a.open(ctx)
			if err != nil {
				return err
			}
			t, failures := a.table(), 0
			report := func(name string, c checkup) {
				verdict := "ok"
				if c.fix != "" {
					verdict, failures = "FAIL", failures+1
				}
				t.add(map[string]any{"check": name, "ok": c.fix == "", "detail": c.detail, "fix": c.fix}, verdict, name, c.detail)
				if c.fix != "" && !a.json {
					t.add(nil, "", "", "Fix: "+c.fix)
				}
			}

			report("outputs", checkStatus(s))
			for _, p := range provider.All {
				if !slices.Contains(names, p.Name) {
					continue
				}
				if p.Fetched() {
					report(stack.APIKey, a.checkKey(ctx, s))
				}
				report(s.Routes[p.Name].Secret, checkSecret(ctx, s, s.Routes[p.Name].Secret))
				report(p.Name+" route", a.checkRoute(ctx, s, p))
				report(p.Name+" backlog", checkBacklog(ctx, s, p))
			}
			report("parked jobs", checkParked(ctx, s, names))
			report("dead letters", checkDeadLetters(ctx, s))
			if err := t.flush(); err != nil || failures == 0 {
				return err
			}
			return fmt.Errorf("%s failed", count(failures, "check"))
		},
	}
	cmd.Flags().StringVar(&only, "provider", "", "check only this provider, by `name`, if you do not use the other")
	complete(cmd, "provider", provider.Names()...)
	return cmd
}

func checkStatus(s *stack.Stack) checkup {
	c := passed("%s is %s", s, s.Status)
	if strings.Contains(s.Status, "FAILED") || strings.Contains(s.Status, "ROLLBACK") {
		c.fix = "The last deploy did not go through. Read the stack's events in CloudFormation, and deploy again."
	}
	return c
}

func checkSecret(ctx context.Context, s *stack.Stack, name string) checkup {
	switch _, err := s.Secrets[name].Get(ctx); {
	case errors.Is(err, secrets.ErrUnset):
		return checkup{"not set", "Run scrapehook secret set " + name + ". If you use only the other provider, name that with --provider."}
	case err != nil:
		return unable(err)
	}
	return passed("set")
}

// checkKey asks for a job that cannot exist. That is free, and needs a valid key.
func (a *app) checkKey(ctx context.Context, s *stack.Stack) checkup {
	client, err := a.thunderbit(ctx, s)
	if err != nil {
		return checkSecret(ctx, s, stack.APIKey)
	}
	_, err = client.ReadPage(ctx, thunderbit.PageRequest{Type: thunderbit.Distill, ID: "batch_scrapehook_doctor", Size: 1}, nil)
	var answer thunderbit.APIError
	if e, ok := errors.AsType[*thunderbit.APIError](err); ok {
		answer = *e
	}
	switch status := answer.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return checkup{err.Error(), "Run scrapehook secret set " + stack.APIKey + " with a valid key."}
	case status == http.StatusPaymentRequired:
		return checkup{err.Error(), "Add credits to the Thunderbit account."}
	case status == http.StatusTooManyRequests:
		return passed("set, but not tried: Thunderbit's rate limit is used up just now")
	case err == nil || answer.Refused() && answer.Code != "":
		return passed("set, and Thunderbit accepts it")
	}
	return checkup{err.Error(), "Try again later. If it lasts, check the stack's ThunderbitBaseUrl."}
}

func (a *app) checkRoute(ctx context.Context, s *stack.Stack, p provider.Provider) checkup {
	route, body := s.Routes[p.Name], []byte(`{"from":"scrapehook doctor"}`)
	status, reply, err := post(ctx, route.URL, p.Sign(body, a.Now(), rand.Text()), body)
	detail := fmt.Sprintf("answered a forgery with %d %.80s", status, reply)
	switch {
	case err != nil:
		return checkup{err.Error(), "Check your connection, and the stack's PublicUrl if it has one."}
	case status == http.StatusUnauthorized && strings.Contains(reply, "mismatch"):
		return passed("%s refuses a forgery", route.URL)
	case status == http.StatusServiceUnavailable && strings.Contains(reply, "no_secret"):
		return checkup{detail, "Run scrapehook secret set " + route.Secret + ". If it is set, read the receiver's log."}
	case status/100 == 5:
		return checkup{detail, "Read the receiver's log. For Runtime.InvalidEntrypoint, build and deploy again with one Architecture."}
	}
	return checkup{detail, "Something in front of the receiver answered, or dropped its headers. Check the domain, proxy or WAF."}
}

func checkBacklog(ctx context.Context, s *stack.Stack, p provider.Provider) checkup {
	backlog, err := s.Ledger.Backlog(ctx, p.Name, mostCounted)
	notBefore, limitErr := s.Ledger.NotBefore(ctx, p.Name)
	if err := errors.Join(err, limitErr); err != nil {
		return unable(err)
	}
	if len(backlog) == 0 {
		return passed("empty")
	}
	now := s.Now()
	oldest := slices.MaxFunc(backlog, func(a, b ledger.Summary) int { return cmp.Compare(sweep.Waiting(a, now), sweep.Waiting(b, now)) })
	c := passed("%s open, and the longest wait is %v", count(len(backlog), "job"), sweep.Waiting(oldest, now).Round(time.Second))
	switch limited := now.Sub(notBefore) < overdue; {
	case !limited && now.Sub(backlog[0].DueAt) > overdue:
		c.fix = "Work is overdue. Check that the sweeper's schedule and the worker's trigger are enabled, and read their logs."
	case sweep.Waiting(oldest, now) <= longWait:
	case limited:
		c.fix = "Thunderbit's rate limit is holding them. Wait, or move to a larger plan."
	default:
		c.fix = "Run scrapehook show " + quote(oldest.JobID) + "."
	}
	return c
}

func checkParked(ctx context.Context, s *stack.Stack, providers []string) checkup {
	parked, err := s.Ledger.List(ctx, ledger.Filter{Providers: providers, State: ledger.Parked}, mostCounted)
	switch {
	case err != nil:
		return unable(err)
	case len(parked) > 0:
		return checkup{count(len(parked), "job"), "Run scrapehook list --state parked, then retry or discard each."}
	}
	return passed("none")
}

func checkDeadLetters(ctx context.Context, s *stack.Stack) checkup {
	switch depth, err := s.DeadLetters.Depth(ctx); {
	case err != nil:
		return unable(err)
	case depth > 0:
		return checkup{count(depth, "message"), "Run scrapehook redrive --dry-run to see them, then scrapehook redrive."}
	}
	return passed("none")
}
