package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"
)

type file struct {
	name string
	data []byte
	mode fs.FileMode
}

// pack returns a binary's archive. Its files have the commit's time and no owner, so one commit gives the same bytes.
func pack(b binary, documents []file) (file, error) {
	folder := fmt.Sprintf("%s_%s_%s_%s", program, b.version, b.system, b.arch)
	files := append([]file{b.file, {"THIRD_PARTY_NOTICES", b.notices, 0o644}}, documents...)
	for i := range files {
		files[i].name = folder + "/" + files[i].name
	}
	var archive bytes.Buffer
	if b.system == "windows" {
		err := writeZip(&archive, files, b.committed)
		return file{folder + ".zip", archive.Bytes(), 0o644}, err
	}
	err := writeTar(&archive, files, b.committed)
	return file{folder + ".tar.gz", archive.Bytes(), 0o644}, err
}

func writeTar(w io.Writer, files []file, modified time.Time) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Size: int64(len(f.data)), Mode: int64(f.mode), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeZip(w io.Writer, files []file, modified time.Time) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
