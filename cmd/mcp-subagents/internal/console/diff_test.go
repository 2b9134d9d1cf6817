package console

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestADiffIsWrittenAsFarAsItCanBeRead(t *testing.T) {
	const patch = "diff --git a/f b/f\n+++ b/f\n@@ -1 +1 @@\n-old\r\n+new"
	const painted = "<1mdiff --git a/f b/f<0m\n<1m+++ b/f<0m\n<36m@@ -1 +1 @@<0m\n<31m-old<0m\n<32m+new<0m\n"
	for want, columns := range map[string]func() int{patch: nil, painted: func() int { return 80 }} {
		for _, wantErr := range []error{nil, io.ErrUnexpectedEOF} {
			var out strings.Builder
			in := io.Reader(strings.NewReader(patch))
			if wantErr != nil {
				in = io.MultiReader(in, iotest.ErrReader(wantErr))
			}
			size, err := (&Console{Out: &out, Colour: true, Columns: columns}).Diff(in)
			if got := strings.ReplaceAll(out.String(), "\x1b[", "<"); got != want || size != int64(len(patch)) || !errors.Is(err, wantErr) {
				t.Errorf("got %q, %d, %v; want %q, %v", got, size, err, want, wantErr)
			}
		}
	}
}
