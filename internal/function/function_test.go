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

func TestEveryBadSettingIsNamed(t *testing.T) {
	env := Env{Getenv: func(name string) string { return map[string]string{"GOOD": "7", "FRACTION": "1.5"}[name] }}
	env.String("ABSENT")
	env.Int("FRACTION")
	const want = "ABSENT is not set\nFRACTION must be a whole number from 0 to 65535"
	if n := env.Int("GOOD"); n != 7 || env.Err() == nil || env.Err().Error() != want {
		t.Errorf("got %d and %v", n, env.Err())
	}
}
