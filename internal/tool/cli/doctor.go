package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/provider/providers"
	"github.com/scrapehook/scrapehook/internal/tool/doctor"
	"github.com/scrapehook/scrapehook/internal/tool/words"
)

func (a *app) doctor() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a stack, and say how to fix what is wrong",
		Long: `Check a stack from its secrets to its alarms. It sends each route one forgery, and has the sweeper try both workers.
It spends no credits, and raises no event that a consumer would get.`,
		Example: `  scrapehook doctor --stack scrapehook
  scrapehook doctor --provider thunderbit --stack scrapehook`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			names, err := parseProviders(only)
			if err != nil {
				return err
			}
			s, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			t, failures := a.table(), 0
			for _, c := range doctor.Examine(cmd.Context(), s, names) {
				verdict := "ok"
				if !c.OK {
					verdict, failures = "FAIL", failures+1
				} else if c.Warning {
					verdict = "warn"
				}
				if t.add(c, verdict, c.Name, c.Detail); c.Fix != "" && !a.json {
					t.add(nil, "", "", "Fix: "+c.Fix)
				}
			}
			if err := t.flush(); err != nil || failures == 0 {
				return err
			}
			return fmt.Errorf("%s failed", words.Count(failures, "check"))
		},
	}
	cmd.Flags().StringVar(&only, "provider", "", "check only this provider, by `name`")
	complete(cmd, "provider", providers.Names()...)
	return cmd
}
