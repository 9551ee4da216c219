package provider

import (
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// Thunderbit sends one small notification for each job, and keeps the results.
var Thunderbit = Provider{
	Name:   "thunderbit",
	Scheme: thunderbit.Scheme(),
	identify: func(body []byte) (identity, error) {
		n, err := thunderbit.ParseNotification(body)
		return identity{n.ID, ledger.OnlyDelivery, string(n.JobType), string(n.Status)}, err
	},
}
