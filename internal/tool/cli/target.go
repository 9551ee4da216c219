package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/local/devstack"
	"github.com/scrapehook/scrapehook/internal/local/emulator"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

const defaultAWSListen = "127.0.0.1:8788"

// A target says which stack the tool talks to.
type target struct{ stack, local, profile, region string }

func (t *target) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&t.stack, "stack", "", "the `name` of a deployed stack (default $SCRAPEHOOK_STACK)")
	flags.StringVar(&t.local, "local", "", "use the stack of scrapehook dev, at its AWS `URL` (default $SCRAPEHOOK_LOCAL, a URL or 1)")
	flags.Lookup("local").NoOptDefVal = "http://" + defaultAWSListen
	flags.StringVar(&t.profile, "profile", "", "the AWS profile's `name`")
	flags.StringVar(&t.region, "region", "", "the AWS region's `name`")
	root.MarkFlagsMutuallyExclusive("stack", "local")
}

// withDefaults applies SCRAPEHOOK_LOCAL. It never lets the environment choose between two stacks.
func (t target) withDefaults(getenv func(string) string) (target, error) {
	const usual = "http://" + defaultAWSListen
	address := getenv("SCRAPEHOOK_LOCAL")
	if on, err := strconv.ParseBool(address); err == nil {
		address = map[bool]string{true: usual}[on]
	}
	switch {
	case address == "" || t.stack != "":
	case t.local == "" && getenv("SCRAPEHOOK_STACK") != "":
		return t, errors.New("both SCRAPEHOOK_STACK and SCRAPEHOOK_LOCAL are set: unset one, or pass --stack or --local")
	case t.local == "" || t.local == usual:
		t.local = address
	}
	return t, nil
}

// open connects to the stack.
func (a *app) open(ctx context.Context) (s *stack.Stack, err error) {
	t, err := a.target.withDefaults(a.Getenv)
	switch name := cmp.Or(t.stack, a.Getenv("SCRAPEHOOK_STACK")); {
	case err != nil:
		return nil, err
	case t.local != "":
		if !strings.Contains(t.local, "://") {
			t.local = "http://" + t.local
		}
		if s, err = stack.Open(ctx, emulator.Config(t.local, &http.Transport{MaxIdleConnsPerHost: 32}), "local"); err != nil {
			return nil, fmt.Errorf("no local stack answers at %s: start scrapehook dev, or pass its --aws-listen address as --local=URL", t.local)
		}
	case name != "":
		cfg, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(t.profile), config.WithRegion(t.region))
		if err != nil {
			return nil, fmt.Errorf("read AWS settings: %w", err)
		}
		if s, err = stack.Open(ctx, cfg, name); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("say which stack: --stack NAME for a deployed one, or --local for that of scrapehook dev")
	}
	s.Now, s.Flags, s.Local = a.Now, t.flags(), t.local != ""
	return s, nil
}

// openToChange is open for a command that changes something, which first says where.
func (a *app) openToChange(ctx context.Context) (*stack.Stack, error) {
	s, err := a.open(ctx)
	if err == nil {
		a.say("Using %s.", s)
	}
	return s, err
}

var jobTypes = []string{"distill", "extract"}

func parseJobType(name string) (thunderbit.JobType, error) {
	t := thunderbit.JobType("batch_" + strings.TrimPrefix(strings.ToLower(name), "batch_"))
	if !t.Valid() {
		return "", fmt.Errorf("%q is no job type: use distill or extract", name)
	}
	return t, nil
}

func shortType(t thunderbit.JobType) string { return strings.TrimPrefix(string(t), "batch_") }

// flags returns the flags that chose the stack, for a command that the user is told to run.
func (t target) flags() string {
	var flags []string
	for _, flag := range [][2]string{{"--stack ", t.stack}, {"--profile ", t.profile}, {"--region ", t.region}, {"--local=", t.local}} {
		if flag[1] != "" {
			flags = append(flags, strings.TrimSuffix(flag[0]+safe.Word(flag[1]), "=http://"+defaultAWSListen))
		}
	}
	return strings.Join(flags, " ")
}

// localStack returns the operator's view of a stack in this process.
func localStack(server *devstack.Server) (*stack.Stack, error) {
	s, err := stack.New(server.AWS, devstack.Name, server.Outputs())
	if err == nil {
		s.Account, s.Local, s.Flags = emulator.Account, true, target{local: server.AWSURL}.flags()
	}
	return s, err
}
