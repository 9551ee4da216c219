//go:build linux

package main

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scrapehook/scrapehook/internal/local/emulator"
)

const secret = "whsec_bench"

// A standIn answers for AWS and Thunderbit as quickly as it can, and counts the calls.
type standIn struct {
	*httptest.Server
	calls, stored, events atomic.Int64 // calls leaves out reads of secrets; stored is bytes put in S3
	items                 sync.Map
	row                   atomic.Pointer[[]byte] // the Markdown of every row, as JSON
}

func newStandIn() *standIn {
	s := new(standIn)
	s.Server = httptest.NewServer(s)
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	operation := emulator.Operation(r)
	if operation == "GetSecretValue" {
		fmt.Fprintf(w, `{"SecretString":%q,"VersionId":"1","CreatedDate":1}`, secret)
		return
	}
	s.calls.Add(1)
	switch {
	case strings.HasPrefix(r.URL.Path, "/batch/"):
		s.page(w, must(strconv.Atoi(path.Base(r.URL.Path))))
		return
	case operation == "":
		s.stored.Add(must(io.Copy(io.Discard, r.Body)))
		return
	}
	var in struct {
		MessageBody, ConditionExpression string
		Key, Item                        map[string]map[string]any
	}
	check(json.NewDecoder(r.Body).Decode(&in))
	switch {
	case operation == "SendMessage":
		fmt.Fprintf(w, `{"MessageId":"1","MD5OfMessageBody":"%x"}`, md5.Sum([]byte(in.MessageBody)))
		return
	case operation == "GetItem" && in.Key["sk"]["S"] == "job":
		fmt.Fprint(w, `{"Item":{"state":{"S":"awaiting"},"jobType":{"S":"batch_distill"},"rev":{"S":"1"}}}`)
		return
	case operation == "PutEvents":
		s.events.Add(1)
	case strings.HasPrefix(in.ConditionExpression, "attribute_not_exists"):
		if _, taken := s.items.LoadOrStore(fmt.Sprint(in.Item["pk"], in.Item["id"]), true); taken {
			// The item as it is once finished, in our form and in that of Powertools.
			for name, value := range map[string]string{"state": "delivered", "rev": "other", "status": "COMPLETED", "data": `{"status":"duplicate"}`} {
				in.Item[name] = map[string]any{"S": value}
			}
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"__type":"com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException","Item":%s}`, must(json.Marshal(in.Item)))
			return
		}
	}
	fmt.Fprint(w, "{}")
}

// page streams a job whose id is its number of rows.
func (s *standIn) page(w io.Writer, rows int) {
	fmt.Fprintf(w, `{"success":true,"data":{"status":"completed","total":%d,"results":[`, rows)
	for i := range rows {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		fmt.Fprintf(w, `{"index":%d,"url":"https://example.com/%[1]d","success":true,"markdown":`, i)
		must(w.Write(*s.row.Load()))
		fmt.Fprint(w, "}")
	}
	fmt.Fprint(w, "]}}")
}
