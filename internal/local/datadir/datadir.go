// Package datadir keeps a local stack's data in a folder. It stands in front of the emulator, and writes each change to
// disk before the caller hears of it. The emulator's own snapshots come later than that, so a kill would lose some.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/scrapehook/scrapehook/internal/local/template"
)

const formatVersion = 1

// The database's buckets.
const (
	meta     = "meta"
	items    = "items"    // by key
	objects  = "objects"  // by path
	messages = "messages" // by id
	values   = "secrets"  // in order
	jobs     = "jobs"     // the simulator's, by id
)

type settings struct {
	Version int
	// Suffix ends the names of the stack's resources, which its stored events hold.
	Suffix string
	Live   bool
}

// A Dir is an open folder, and the transport that fills it.
type Dir struct {
	settings
	db   *bolt.DB
	next http.RoundTripper

	mu       sync.Mutex         // so that changes reach the disk in the emulator's order
	template *template.Template // nil until it is restored
	receipts sync.Map           // the id of each received message
}

// Open locks a folder, and makes it if it is new.
func Open(path, suffix string, live bool, next http.RoundTripper) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	db, err := bolt.Open(filepath.Join(path, "scrapehook.db"), 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another scrapehook dev is using %s: stop it, or choose another folder", path)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	d := &Dir{settings: settings{formatVersion, suffix, live}, db: db, next: next}
	err = each(d, meta, func(_ string, kept settings) error {
		d.settings = kept
		return nil
	})
	switch {
	case err != nil:
	case d.Version > formatVersion:
		err = fmt.Errorf("%s has format %d, which is newer than this program: upgrade it", path, d.Version)
	case d.Live != live: // an open run would go on with real credits, or with made-up pages
		err = fmt.Errorf("%s was made %s --spend-credits: do the same again, or choose another folder", path, map[bool]string{true: "with", false: "without"}[d.Live])
	default:
		err = d.put(meta, "settings", d.settings)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close unlocks the folder.
func (d *Dir) Close() { _ = d.db.Close() } // every write has been synced

// put stores a value as JSON or, for nil, removes the key.
func (d *Dir) put(bucket, key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return d.db.Update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(bucket))
		switch {
		case err != nil:
			return err
		case value == nil:
			return b.Delete([]byte(key))
		case key == "":
			n, _ := b.NextSequence() // it fails only outside a write
			key = fmt.Sprintf("%020d", n)
		}
		return b.Put([]byte(key), encoded)
	})
}

func each[T any](d *Dir, bucket string, do func(key string, value T) error) error {
	return d.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		if b == nil {
			return nil
		}
		return b.ForEach(func(key, encoded []byte) error {
			var value T
			if err := json.Unmarshal(encoded, &value); err != nil {
				return fmt.Errorf("read %s: %w", bucket, err)
			}
			return do(string(key), value)
		})
	})
}
