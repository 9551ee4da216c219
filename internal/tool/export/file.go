package export

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// WriteFile writes beside a file and then renames, so that the file is never half written, and
// stays as it was if write fails. With durable, the content reaches the disk before the name does.
func WriteFile(path string, durable bool, write func(io.Writer) error) error {
	aside := filepath.Join(filepath.Dir(path), ".scrapehook-"+rand.Text()[:8]+".partial")
	file, err := os.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old, missing := os.Stat(path); missing == nil {
		_ = file.Chmod(old.Mode().Perm()) // not every file system has modes
	}
	out := bufio.NewWriterSize(file, 64<<10)
	if err = cmp.Or(write(out), out.Flush()); err == nil && durable {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = atomic.ReplaceFile(aside, path)
	}
	if err != nil {
		_ = os.Remove(aside) // the error that matters is the first
	}
	return err
}
