// Package export writes result files in the forms that people open. It holds one row at a time.
package export

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// Files opens result files, each as often as it is asked to.
type Files []func() (io.ReadCloser, error)

func (files Files) read(do func(io.Reader) error) error {
	for _, open := range files {
		file, err := open()
		if err != nil {
			return err
		}
		if err := errors.Join(do(file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Each calls do for every row, in order.
func (files Files) Each(do func(result.Row) error) error {
	return files.read(func(file io.Reader) error {
		for row, err := range result.Rows(file) {
			if err == nil {
				err = do(row)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// JSONLines copies the files, escaping the control characters that JSON leaves bare.
func (files Files) JSONLines(w io.Writer) error {
	return files.read(func(file io.Reader) error {
		for lines := bufio.NewReader(file); ; {
			line, err := lines.ReadString('\n')
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				_, err = io.WriteString(w, safe.Text(line))
			}
			if err != nil {
				return err
			}
		}
	})
}

// Markdown writes a file for each row that succeeded, and returns how many.
func (files Files) Markdown(folder string) (written int, _ error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return 0, err
	}
	root, err := os.OpenRoot(folder) // follows no link out of it
	if err != nil {
		return 0, err
	}
	defer root.Close()
	err = files.Each(func(row result.Row) error {
		if !row.OK {
			return nil
		}
		written++
		url := loose.Value(row.URL)
		name := fmt.Sprintf("%s-%03d-%s", safe.Name(row.JobID), row.Index, safe.Slug(url[strings.Index(url, "/")+1:]))
		text := fmt.Sprintf("---\nurl: %q\njobId: %q\n---\n\n%s\n", url, row.JobID, strings.TrimRight(page(row), "\n"))
		return root.WriteFile(strings.TrimSuffix(name, "-")+".md", []byte(safe.Text(text)), 0o666)
	})
	return written, err
}

// page returns a row as Markdown: its own, an article's text, or its data as a block of code.
func page(row result.Row) string {
	if row.Markdown != nil {
		return *row.Markdown
	}
	var article struct {
		Title   string `json:"title"`
		Content string `json:"content"`
	}
	if loose.Unmarshal(row.Data, &article) == nil && article.Content != "" {
		return "# " + article.Title + "\n\n" + article.Content
	}
	return "```json\n" + loose.Indent(row.Data) + "\n```"
}
