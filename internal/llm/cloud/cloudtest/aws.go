package cloudtest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var authorization = text.Regexp(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\d{8}/(\S+)/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

// SecretOf returns the made-up secret key that goes with an access key's id.
func SecretOf(id string) string { return "secret-of-" + id }

// Signer checks a request's Signature Version 4, and returns who made it as ID/REGION/SERVICE. It returns "" for a wrong one.
func Signer(request *http.Request, body []byte) string {
	match := authorization().FindStringSubmatch(request.Header.Get("Authorization"))
	if match == nil {
		return ""
	}
	id, scope, names := match[1], match[2], match[4]
	header := request.Header.Clone()
	header.Set("Host", request.Host)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	lines := []string{request.Method, strings.ReplaceAll(request.URL.EscapedPath(), "%", "%25"), request.URL.Query().Encode()}
	for name := range strings.SplitSeq(names, ";") {
		lines = append(lines, name+":"+header.Get(name))
	}
	canonical := fmt.Sprintf("%s\n\n%s\n%x", strings.Join(lines, "\n"), names, sha256.Sum256(body))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + SecretOf(id))
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != match[5] {
		return ""
	}
	return id + "/" + match[3]
}

// Frame returns a message of an AWS event stream. headers holds names and values in turn.
func Frame(payload string, headers ...string) string {
	var head []byte
	for i := 0; i < len(headers); i += 2 {
		const stringType = 7
		head = append(append(head, byte(len(headers[i]))), headers[i]...)
		head = binary.BigEndian.AppendUint16(append(head, stringType), uint16(len(headers[i+1])))
		head = append(head, headers[i+1]...)
	}
	message := binary.BigEndian.AppendUint32(nil, uint32(16+len(head)+len(payload)))
	message = binary.BigEndian.AppendUint32(message, uint32(len(head)))
	message = binary.BigEndian.AppendUint32(message, crc32.ChecksumIEEE(message))
	message = append(append(message, head...), payload...)
	return string(binary.BigEndian.AppendUint32(message, crc32.ChecksumIEEE(message)))
}

// Chunks returns the event stream in which Bedrock sends these events.
func Chunks(events ...string) string {
	var stream strings.Builder
	for _, event := range events {
		payload := `{"bytes":"` + base64.StdEncoding.EncodeToString([]byte(event)) + `","p":"abcd"}`
		stream.WriteString(Frame(payload, ":event-type", "chunk", ":content-type", "application/json", ":message-type", "event"))
	}
	return stream.String()
}
