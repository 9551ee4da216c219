package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/local/loopback"
	"github.com/scrapehook/scrapehook/internal/tool/console"
)

func (a *app) console() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:     "console",
		Short:   "Browse jobs and results in a local web page",
		Example: "  scrapehook console --stack scrapehook",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !loopback.Is(address) {
				return fmt.Errorf("the console acts with your credentials, so it listens only on loopback, not on %s", address)
			}
			s, err := a.openToChange(cmd.Context())
			if err != nil {
				return err
			}
			l, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("%w: choose another address with --listen", err)
			}
			a.say("The console is at %s/console/", loopback.URL(l))
			return loopback.Serve(cmd.Context(), l, console.New(s, nil))
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8789", "the loopback `address` to serve on")
	return cmd
}
