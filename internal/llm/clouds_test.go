package llm

import (
	"math"
	"testing"
)

func TestVertexCostsATenthMoreInARegion(t *testing.T) {
	priceIn := func(location string) float64 {
		getenv := func(name string) string { return map[string]string{"CLOUD_ML_REGION": location}[name] }
		m, err := New(Config{Cloud: "vertex"}, Options{Getenv: getenv}).model("vertex/claude-sonnet-4-5@20250929")
		if err != nil || m.Price == nil {
			t.Fatalf("the model has no price, and the error is %v", err)
		}
		return m.Price.Input
	}
	if global, regional := priceIn("global"), priceIn("us-east5"); math.Abs(regional/global-1.1) > 1e-9 {
		t.Errorf("input costs %v globally, and %v in a region", global, regional)
	}
}
