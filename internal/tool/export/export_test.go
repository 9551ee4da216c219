package export_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/scrapehook/scrapehook/internal/tool/export"
)

func files(rows ...string) export.Files {
	return export.Files{func() (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(strings.Join(rows, "\n") + "\n")), nil
	}}
}

func TestCSVFlattensRecordsAndHoldsNoFormula(t *testing.T) {
	var out strings.Builder
	err := files(
		`{"jobId":"=1","index":0,"url":"u","ok":true,"data":[{"name":"=cmd()","price":{"amount":-19.90},"tags":["a"]},{"name":" @x;+y","price.amount":"-2","price":{"amount":null}}]}`,
		`{"jobId":"j","index":1,"url":null,"ok":false,"error":{"code":"-X","message":"\u001b[2J\tgone"}}`,
		`{"jobId":"j","index":2,"url":"u","ok":true,"data":{"id":12345678901234567890}}`,
		`{"jobId":"j","index":3,"url":"u","ok":true,"data":[],"markdown":"+ é\n- b"}`,
	).CSV(&out)
	want := `jobId,index,url,ok,error.code,error.message,markdown,data.name,data.price.amount,data.tags,data.price.amount#2,data.id
'=1,0,u,true,,,,'=cmd(),-19.90,"[""a""]",,
'=1,0,u,true,,,,' @x;'+y,'-2,,,
j,1,,false,'-X,\u001b[2J` + "\t" + `gone,,,,,,
j,2,u,true,,,,,,,,12345678901234567890
j,3,u,true,,,"'+ é
- b",,,,,
`
	if diff := cmp.Diff(want, out.String()); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestJSONLinesHoldNoBareControl(t *testing.T) {
	var out strings.Builder
	if err := files("{\"markdown\":\"\u009b2J \u202e 🌊\"}").JSONLines(&out); err != nil || out.String() != `{"markdown":"\u009b2J \u202e 🌊"}`+"\n" {
		t.Errorf("%q, %v", &out, err)
	}
}

func TestMarkdownStaysInItsFolder(t *testing.T) {
	parent := t.TempDir()
	folder := filepath.Join(parent, "out")
	written, err := files(
		`{"jobId":"../x","index":0,"url":"https://a.example/../../etc/passwd","ok":true,"markdown":"# A\u001b"}`,
		`{"jobId":"..\\x","index":0,"url":"https://a.example/../../etc/passwd","ok":true,"data":{"title":"T","content":"C"}}`,
		`{"jobId":"j","index":1,"url":null,"ok":true,"data":[1]}`,
		`{"jobId":"j","index":2,"url":"u","ok":false}`,
	).Markdown(folder)
	beside, _ := filepath.Glob(parent + "/*")
	inside, _ := filepath.Glob(folder + "/*.md")
	if err != nil || written != 3 || len(beside) != 1 || len(inside) != 3 {
		t.Fatalf("wrote %d: %v and %v: %v", written, beside, inside, err)
	}
	var all string
	for _, path := range inside {
		text, _ := os.ReadFile(path)
		all += string(text)
	}
	for _, want := range []string{"---\n\n# A\\u001b\n", "# T\n\nC\n", "```json\n[\n  1\n]\n```", `url: "https://a.example/../../etc/passwd"`} {
		if !strings.Contains(all, want) {
			t.Errorf("no %q in %q", want, all)
		}
	}

	if err := errors.Join(os.Remove(folder+"/j-001.md"), os.Symlink(parent+"/outside", folder+"/j-001.md")); err != nil {
		t.Fatal(err)
	}
	if _, err := files(`{"jobId":"j","index":1,"ok":true}`).Markdown(folder); err == nil {
		t.Error("it followed a link out of the folder")
	}
}

func TestFlatteningStopsAtDepthAndAtALongName(t *testing.T) {
	var table export.Table
	long := strings.Repeat("x", 201)
	record := table.Flatten([]byte(`{"a":{"b":{"c":{"d":{"e":{"f":{"g":1}}}}}},"` + long + `":{"h":2}}`))[0]
	if deep, named := record.Text("a.b.c.d.e.f"), record.Text(long); deep != `{"g":1}` || named != `{"h":2}` {
		t.Errorf("the columns are %q", table.Columns)
	}
}
