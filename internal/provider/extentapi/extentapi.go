package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/pkg/extentapi"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// ExtentAPI sends the result itself, and may report each failed attempt before it.
var ExtentAPI = Provider{
	Name:          "extentapi",
	Scheme:        extentapi.Scheme(),
	VersionHeader: extentapi.VersionHeader,
	Version:       extentapi.Version,
	Read:          readExtentAPI,
	identify:      identifyExtentAPI,
}

func identifyExtentAPI(body []byte) (identity, error) {
	fields, err := loose.Parse(body)
	if err != nil {
		return identity{}, err
	}
	status := extentStatus(fields)
	id := identity{loose.TakeOrZero[string](fields, "extractionId"), string(status), loose.TakeOrZero[string](fields, "type"), string(status)}
	switch {
	case id.jobID == "":
		return id, errors.New("no extractionId")
	case !extentapi.Type(id.jobType).Valid():
		return id, fmt.Errorf("unknown type %.40q", id.jobType)
	case status == extentapi.StatusDone || status == extentapi.StatusDead:
		return id, nil
	case status != extentapi.StatusFailed:
		return id, fmt.Errorf("unknown status %.40q", status)
	}
	attempts := loose.TakeCount(fields, "attempts")
	if attempts == nil {
		return id, errors.New("a failure with no count of attempts")
	}
	id.delivery = fmt.Sprintf("failed-%d", *attempts)
	return id, nil
}

func readExtentAPI(body []byte) Report {
	fields, _ := loose.Parse(body) // it has been identified, so it parses
	status, url := extentStatus(fields), loose.Take[string](fields, "url")
	report := Report{Event: result.Event{URL: loose.Value(url)}}
	if status == extentapi.StatusDone {
		delete(fields, "extractionId")
		delete(fields, "type")
		report.DetailType = result.JobCompleted
		report.Row = &result.Row{
			CompletedAt: loose.TakeOrZero[time.Time](fields, "deliveredAt"),
			URL:         url,
			OK:          true,
			Data:        loose.TakeOrZero[json.RawMessage](fields, "data"),
			Extra:       fields,
		}
		return report
	}
	report.DetailType = result.JobFailed
	if status == extentapi.StatusFailed {
		report.DetailType = result.JobAttemptFailed
	}
	report.Event.Attempts = loose.Value(loose.TakeCount(fields, "attempts"))
	report.Event.NextRetryAt = loose.TakeOrZero[time.Time](fields, "nextRetryAt")
	report.Event.Error = &result.Error{
		Code:    cmp.Or(loose.TakeOrZero[string](fields, "errorClass"), string(extentapi.ClassUnknown)),
		Message: loose.TakeOrZero[string](fields, "errorMessage"),
	}
	return report
}

func extentStatus(fields loose.Object) extentapi.Status {
	return extentapi.Status(strings.ToLower(loose.TakeOrZero[string](fields, "status")))
}
