package extentapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/scrapehook/scrapehook/pkg/extentapi"
)

func TestTheStackAndThePublicParserAgree(t *testing.T) {
	fixtures, err := os.ReadFile("../../../pkg/extentapi/testdata/odd.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for body := range bytes.Lines(fixtures) {
		var fixture struct{ Want string } // the delivery, or "" if neither takes it
		if err := json.Unmarshal(body, &fixture); err != nil {
			t.Fatal(err)
		}
		var stack, parser string
		if d := Provider.Identify(body); d.Problem == nil {
			stack = d.Delivery
		}
		payload, err := extentapi.Parse(body)
		if failed, ok := payload.(*extentapi.Failed); ok {
			parser = fmt.Sprint("failed-", failed.Attempts)
		} else if err == nil {
			parser = string(payload.Common().Status)
		}
		if stack != fixture.Want || parser != fixture.Want {
			t.Errorf("%s: the stack reads %q, and Parse %q: %v", body, stack, parser, err)
		}
		if done, ok := payload.(*extentapi.Done); ok && bytes.Contains(body, []byte("publishedAt")) && done.Article.ModifiedAt.Sub(done.Article.PublishedAt) != 10*time.Hour {
			t.Errorf("the dates are lost: %+v", done.Article)
		}
	}
}
