package urllist_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scrapehook/scrapehook/internal/tool/urllist"
)

// In the files below, A, B and C stand for these.
const a, b, c = "https://a.example/", "https://b.example/@1,2;3", "HTTP://c.example/é?q=1"

var expand = strings.NewReplacer("$A", a, "$B", b, "$C", c)

func TestTheSameURLsHoweverTheyAreSaved(t *testing.T) {
	for name, file := range map[string]struct{ text, column string }{
		"plain":                  {text: "$A\n$B\n$C"},
		"CRLF and blank lines":   {text: "\r\n$A\r\n\r\n  $B \r\n$C\u00a0\r\n\r\n"},
		"CR":                     {text: "$A\r$B\r$C\r"},
		"comments":               {text: "# April, week 4\n$A\n# https://old.example\n$B\n$C"},
		"pasted from Markdown":   {text: "```text\n$A\n$B\n$C\n```"},
		"a title":                {text: "Pages, to read; soon\n\n$A\n$B\n$C"},
		"one column":             {text: "URL\n$A\n$B\n$C"},
		"one column, quoted":     {text: "\"$A\"\n\"$B\"\n\"$C\""},
		"commas":                 {text: "name,url\nA,$A\n\"B, \"\"Ltd\"\"\",\"$B\"\nC,$C"},
		"semicolons":             {text: "sep=;\nName;Link;Preis\nA;$A;1,5\nB;\"$B\";2,5\nC;$C;3,5"},
		"tabs":                   {text: "url\tsize\n$A\t5\" nail\n$B\t\n$C\t3"},
		"pipes":                  {text: "id|url\n1|$A\n2|$B\n3|$C"},
		"a title and empty rows": {text: "Report,,\nSource,https://tool.example,\n,,\nid,name,URL\n1,x,$A\n,,\n2,y,\"$B\"\n3,z,$C\nTotal,3,"},
		"any heading":            {text: "Seite;Nr\n$A;1\n\"$B\";2\n$C;3"},
		"no heading":             {text: "1,$A\n2,\"$B\"\n3,$C"},
		"no heading, URL first":  {text: "$A,First one\n\"$B\",Second\n$C,Third"},
		"an empty last column":   {text: "$A,\n\"$B\",\n$C,"},
		"an empty first column":  {text: ",url\n,$A\n,\"$B\"\n,$C"},
		"short rows":             {text: "url,note\n$A\n\"$B\"\n$C,new"},
		"a note of two lines":    {text: "url,note\n$A,\"see\nhttps://other.example\"\n\"$B\",\n$C,"},
		"two exports":            {text: "id,url\n1,$A\nid,url\n2,\"$B\"\n3,$C"},
		"a column of images":     {text: "image,url\nhttps://i.example/1,$A\n,\"$B\"\n,$C"},
		"a column by name":       {"shop,blog\nhttps://i.example/1,$A\n,\"$B\"\n,$C", "BLOG"},
		"a column by number":     {"$A,1\n\"$B\",2\n$C,3", "1"},
	} {
		list, err := urllist.Read(expand.Replace(file.text), urllist.Options{Column: file.column})
		if err != nil || list.Bad != nil || !slices.Equal(list.URLs, []string{a, b, c}) {
			t.Errorf("%s: %q, %v", name, list, err)
		}
	}
}

func TestTroubleIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"example.com/page\n$A":            `line 1: "example.com/page" does not start with http`,
		"htps://a.example\n$A":            "line 1",
		"$A\n\nftp://a.example":           "line 3",
		"$A\nhttps://a.example/a b":       "holds a space",
		"$A\nhttps://a.example/\x1b[2J":   "control character",
		"$A\nhttps:///path":               "no valid host",
		"$A\nhttps://a.example/caf\xe9":   "not UTF-8",
		"$A\n$A,$C":                       "two URLs",
		"$A,1\n$C,2":                      "--plain",
		"url,name\n$B,Map":                "3 cells under 2 headings",
		"url,name\n$A,\"Open\n$C,Next":    "line 2: a quote is not closed",
		"shop,blog\n$A,$C":                `["shop" "blog"] all hold URLs`,
		"name,url\nA,a.example":           `line 2: "a.example" does not start`,
		"name,url\nA,$A\n$C,":             "line 3",
		"PK\x03\x04\x14\x00":              "workbook",
		"h\x00t\x00t\x00p\x00":            "UTF-16",
		"just words\nand more":            "line 1",
		"$A\n$C\nlink\nhttps://d.example": `line 3: "link"`,
	} {
		list, err := urllist.Read(expand.Replace(text), urllist.Options{})
		if got := fmt.Sprint(list.Bad, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %q and %s, want %q", text, list.URLs, got, want)
		}
	}
	if _, err := urllist.Read("name,url\nA,"+a, urllist.Options{Column: "link"}); err == nil {
		t.Error("a column that is not there was found")
	}
}

func TestAHeaderAloneIsAnEmptyList(t *testing.T) {
	if list, err := urllist.Read("name,url,price\n", urllist.Options{}); err != nil || len(list.URLs)+len(list.Bad) > 0 {
		t.Errorf("%q, %v", list, err)
	}
}

func TestFormatIsReadBack(t *testing.T) {
	for _, urls := range [][]string{{a, b, c}, {b}, {b, b + "4"}, {a + "x,"}, {a + "w_1,https://d.example"}} {
		if list, err := urllist.Read(urllist.Format(urls), urllist.Options{}); err != nil || !slices.Equal(list.URLs, urls) {
			t.Errorf("%q came back as %q, %v", urls, list, err)
		}
	}
}
