package function

import "testing"

func TestEveryBadSettingIsNamed(t *testing.T) {
	env := Env{Getenv: func(name string) string { return map[string]string{"GOOD": "7", "FRACTION": "1.5"}[name] }}
	env.String("ABSENT")
	env.Int("FRACTION")
	const want = "ABSENT is not set\nFRACTION must be a whole number from 0 to 65535"
	if n := env.Int("GOOD"); n != 7 || env.Err() == nil || env.Err().Error() != want {
		t.Errorf("got %d and %v", n, env.Err())
	}
}
