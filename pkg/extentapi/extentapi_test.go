package extentapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/scrapehook/scrapehook/pkg/extentapi"
)

var fixtures = map[string]string{"article": "*extentapi.Done", "product": "*extentapi.Done", "dead": "*extentapi.Dead", "failed": "*extentapi.Failed"}

func fixture(tb testing.TB, name string) []byte {
	body, err := os.ReadFile("testdata/" + name + ".json")
	if err != nil {
		tb.Fatal(err)
	}
	return body
}

func generic(t *testing.T, body []byte) (v any) {
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.UseNumber()
	if err := dec.Decode(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

// The fixtures use every documented field, so a field without a type shows as a difference.
func TestEveryFieldSurvivesARoundTrip(t *testing.T) {
	for name, wantType := range fixtures {
		body := fixture(t, name)
		payload, err := extentapi.Parse(body)
		if got := fmt.Sprintf("%T", payload); err != nil || got != wantType {
			t.Fatalf("%s: got %s, %v", name, got, err)
		}
		again, err := json.Marshal(payload)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(generic(t, body), generic(t, again)); diff != "" {
			t.Errorf("%s (-sent +kept):\n%s", name, diff)
		}
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for body, want := range map[string]string{
		`{"type":"article","status":"done"}`:                                      "no extractionId",
		`{"extractionId":"e","type":"video","status":"done"}`:                     `unknown type "video"`,
		`{"extractionId":"e","type":"article","status":"queued"}`:                 `unknown status "queued"`,
		`{"extractionId":"e","type":"article","status":"done","data":{"tags":1}}`: "tags",
	} {
		if _, err := extentapi.Parse([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for name := range fixtures {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if payload, err := extentapi.Parse(body); err == nil && payload.Common().ExtractionID == "" {
			t.Fatalf("accepted %+v", payload)
		}
	})
}
