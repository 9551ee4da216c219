package thunderbittest

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// A Shape is one of the forms that Thunderbit's documents give for a row.
type Shape int

// The three shapes.
const (
	// ShapeOpenAPI has an index, a boolean success and an error object.
	ShapeOpenAPI Shape = iota
	// ShapeGuide has an upper-case status and an error code.
	ShapeGuide
	// ShapeTutorial has a lower-case status, Markdown under data, and an error message.
	ShapeTutorial
)

const failureCode, failureMessage = "SCRAPE_FAILED", "The host does not exist."

func (s *Simulator) row(job Job, i int) object {
	address := job.URLs[i]
	finished, ok := i < len(job.URLs)-job.Unfinished, !fails(address)
	outcome := func(unfinished, succeeded, failed object) object {
		switch {
		case !finished:
			return unfinished
		case ok:
			return succeeded
		}
		return failed
	}
	var row object
	switch s.cfg.Shape {
	case ShapeOpenAPI:
		row = outcome(object{}, object{"success": true},
			object{"success": false, "error": object{"code": failureCode, "message": failureMessage}})
		row["index"] = i
	case ShapeGuide:
		row = outcome(object{"status": "PENDING"}, object{"status": "SUCCEEDED"}, object{"status": "FAILED", "error": failureCode})
	case ShapeTutorial:
		row = outcome(object{"status": "pending"}, object{"status": "completed"}, object{"status": "failed", "error": failureMessage})
	}
	row["url"] = address
	switch {
	case !finished || !ok:
	case job.Type == thunderbit.Extract:
		row["data"] = madeUpRecords(job.Schema, address)
	case s.cfg.Shape == ShapeTutorial:
		row["data"] = object{"markdown": s.cfg.Markdown(address)}
	default:
		row["markdown"] = s.cfg.Markdown(address)
	}
	return row
}

func fails(address string) bool {
	u, err := url.Parse(address)
	return err != nil || strings.HasSuffix(u.Hostname(), ".invalid")
}

func madeUpPage(address string) string {
	return fmt.Sprintf("# Simulated page\n\nThis text stands in for **%s**.\n\n- No page was fetched.\n- No credit was spent.\n", address)
}

// madeUpRecords fills in the properties of a schema for an object, or for a list of objects.
func madeUpRecords(schema json.RawMessage, address string) []object {
	var s struct {
		Properties object
		Items      struct{ Properties object }
	}
	_ = json.Unmarshal(schema, &s) // any other schema gives the default record
	record := object{}
	for _, properties := range []object{s.Properties, s.Items.Properties} {
		for name := range properties {
			record[name] = fmt.Sprintf("Simulated %s of %s", name, address)
		}
	}
	if len(record) == 0 {
		record["title"] = "Simulated title of " + address
	}
	return []object{record}
}
