package queue

import (
	"strings"
	"testing"
	"time"
)

func FuzzMessage(f *testing.F) {
	f.Add(`{"track":{"provider":"thunderbit","jobType":"batch_distill","id":"batch_1","run":"night","checkAfterSeconds":120}}`)
	f.Add(`{"track":{"provider":"thunderbit","jobType":"batch_extract","id":"../\ud800\uffff\u0000","checkAfterSeconds":-1e300}}`)
	f.Add(`{"wake":{"provider":"extentapi","jobId":"ext_1","delivery":"failed-2"}}`)
	f.Add(`{"wake":null,"track":{}}`)
	f.Fuzz(func(t *testing.T, body string) {
		m, err := Parse(body)
		if err != nil {
			return
		}
		if again, err := Parse(*m.encode()); err != nil || again.Key() != m.Key() {
			t.Errorf("%+v came back as %+v: %v", m.Key(), again, err)
		}
		if strings.ContainsFunc(*m.encode(), func(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF }) {
			t.Errorf("SQS would refuse %q", *m.encode())
		}
		if m.Track != nil && (m.Track.CheckAfter() < 0 || m.Track.CheckAfter() > 24*time.Hour) {
			t.Errorf("it would be checked after %v", m.Track.CheckAfter())
		}
	})
}
