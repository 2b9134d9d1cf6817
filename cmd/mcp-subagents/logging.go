package main

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"golang.org/x/term"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// logger writes to standard error: lines for a person on a terminal, and otherwise JSON. It adds the secrets of cfg to
// secrets, and shows none of that set, whenever they join it.
func (c *cli) logger(cfg *config.Config, secrets *secret.Set) *slog.Logger {
	secrets.Add(cfg.Secrets()...)
	// Values are cleaned before they are encoded, since escaping would disguise a secret.
	clean := func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			shown := fmt.Sprintf("%+v", attr.Value.Any())
			if safe := text.Plain(secrets.Redact(shown)); safe != shown {
				attr.Value = slog.StringValue(safe)
			}
		}
		return attr
	}
	if _, ok := terminal(c.stderr); !ok {
		return slog.New(slog.NewJSONHandler(c.stderr, &slog.HandlerOptions{Level: cfg.LogLevel, ReplaceAttr: clean}))
	}
	return slog.New(tint.NewTextHandler(c.stderr, &tint.Options{
		Level: cfg.LogLevel, ReplaceAttr: clean, TimeFormat: time.TimeOnly,
		NoColor: cfg.Getenv("NO_COLOR") != "" || cfg.Getenv("TERM") == "dumb",
	}))
}

// terminal returns the descriptor of a standard stream, if it is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	// Unlike Fd, this leaves a pipe's blocking mode alone.
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}
