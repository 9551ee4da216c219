package function

import (
	"strings"
	"testing"
)

func TestSAMLocalNeverReachesAWS(t *testing.T) {
	t.Setenv("AWS_SAM_LOCAL", "true")
	t.Setenv("AWS_ENDPOINT_URL", "")
	if _, err := loadAWS(); err == nil || !strings.Contains(err.Error(), "--env-vars") {
		t.Errorf("got %v, want a refusal to start", err)
	}
}
