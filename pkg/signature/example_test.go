package signature_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/scrapehook/scrapehook/pkg/signature"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// Verify requests in your own server, and sign them in your tests.
func Example() {
	handler := func(w http.ResponseWriter, r *http.Request) {
		body, err := thunderbit.Scheme().VerifyRequest(r, time.Now(), "whsec_example")
		if err != nil {
			http.Error(w, signature.Cause(err), http.StatusUnauthorized)
			return
		}
		fmt.Printf("authentic: %s\n", body)
	}

	for _, secret := range []string{"whsec_example", "a guess"} {
		body := []byte(`{"id":"batch_1"}`)
		r := httptest.NewRequest(http.MethodPost, "/webhook", bytes.NewReader(body))
		r.Header = thunderbit.Scheme().Sign(body, time.Now(), secret)
		w := httptest.NewRecorder()
		handler(w, r)
		fmt.Println(w.Code)
	}
	// Output:
	// authentic: {"id":"batch_1"}
	// 200
	// 401
}
