package team

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// fingerprint identifies a request of one caller, so that a repeat of it finds the agent that it made.
//
// It is stored with the agent, and a call may be repeated after an upgrade, so the JSON below is a stored format.
// Keep its names and their order. Add a field at the end, with omitempty.
func (r CreateRequest) fingerprint(c Caller) string {
	data, _ := json.Marshal(struct { // plain values
		Prompt       string   `json:"Prompt"`
		Description  string   `json:"Description"`
		Type         string   `json:"Type"`
		Model        string   `json:"Model"`
		DependsOn    []string `json:"DependsOn"`
		ForkFrom     string   `json:"ForkFrom"`
		Isolation    string   `json:"Isolation"`
		Ref          string   `json:"Ref"`
		Check        string   `json:"Check"`
		OutputSchema string   `json:"OutputSchema"`
		TTLSeconds   float64  `json:"TTLSeconds"`
	}{r.Prompt, r.Description, r.Type, r.Model, r.DependsOn, r.ForkFrom, r.Isolation, r.Ref, r.Check, r.OutputSchema, r.TTLSeconds})
	return fmt.Sprintf("%.16x", sha256.Sum256(append(data, c.id()...)))
}
