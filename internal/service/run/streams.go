package run

import (
	"context"
	"fmt"
	"io"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
)

// streams reads stretches of files. It keeps a download open in each lane, so stretches that come in order cost one request.
type streams struct {
	files *archive.Archive
	open  map[int]*stream
}

type stream struct {
	io.ReadCloser
	key    string
	offset int64
}

func (s streams) copy(ctx context.Context, to io.Writer, lane int, key string, offset, size int64) error {
	const worthSkipping = 4 << 20 // about what a new request costs in time
	current := s.open[lane]
	if current == nil || current.key != key || offset < current.offset || offset-current.offset > worthSkipping {
		if current != nil {
			_ = current.Close() // it was only read
			delete(s.open, lane)
		}
		file, err := s.files.Open(ctx, key, offset)
		if err != nil {
			return err
		}
		current = &stream{file, key, offset}
		s.open[lane] = current
	}
	_, err := io.CopyN(io.Discard, current, offset-current.offset)
	if err == nil {
		_, err = io.CopyN(to, current, size)
	}
	if current.offset = offset + size; err != nil {
		return fmt.Errorf("read %s: %w", key, err)
	}
	return nil
}

func (s streams) close() {
	for _, current := range s.open {
		_ = current.Close() // it was only read
	}
}
