package bus

import (
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/scrapehook/scrapehook/internal/loose"
)

// An Envelope is an event as a rule delivers it.
type Envelope struct {
	Source     string       `json:"source"`
	DetailType string       `json:"detail-type"`
	Time       time.Time    `json:"time"`
	Detail     loose.Object `json:"detail"`
}

// ReadEnvelope refuses a text that is none of our events.
func ReadEnvelope(text string) (e Envelope, _ error) {
	if loose.Unmarshal([]byte(text), &e) != nil || e.DetailType == "" || e.ID() == "" {
		return e, errors.New("this is no event of scrapehook's")
	}
	return e, nil
}

// ID is the same for each copy of an event, and another for each replay.
func (e Envelope) ID() string {
	fields := maps.Clone(e.Detail)
	return strings.TrimSuffix(loose.TakeOrZero[string](fields, "eventId")+"_"+loose.TakeOrZero[string](fields, "replayId"), "_")
}
