package extentapi_test

import (
	"fmt"
	"log"

	"github.com/scrapehook/scrapehook/pkg/extentapi"
)

func ExampleParse() {
	// In a handler: body, err := extentapi.Scheme().VerifyRequest(r, time.Now(), secret)
	body := []byte(`{"extractionId":"ext_1","type":"product","status":"done","data":{"name":"Kettle","price":19.90}}`)

	payload, err := extentapi.Parse(body)
	if err != nil {
		log.Fatal(err)
	}
	switch p := payload.(type) {
	case *extentapi.Done:
		if p.Product != nil {
			fmt.Println(p.Product.Name, p.Product.Price)
		}
	case *extentapi.Failed:
		fmt.Println("attempt", p.Attempts, "failed:", p.ErrorClass)
	case *extentapi.Dead:
		fmt.Println("given up:", p.ErrorClass)
	}
	// Output: Kettle 19.90
}
