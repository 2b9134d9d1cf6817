package files

import "strings"

// globsOfType returns the globs for the names of a type's files, and whether the type is a known one. Any other is taken as
// an extension. The types have ripgrep's names, and cover the files that they cover there, but for rare ones.
func globsOfType(fileType string) (globs []string, known bool) {
	fileType = strings.TrimLeft(strings.TrimSpace(fileType), "*.")
	for _, t := range fileTypes {
		for name := range strings.FieldsSeq(t.names) {
			if strings.EqualFold(name, fileType) {
				return strings.Fields(t.globs), true
			}
		}
	}
	return []string{"*." + fileType}, false
}

var fileTypes = []struct{ names, globs string }{
	{"asciidoc", "*.{adoc,asc,asciidoc}"},
	{"asm", "*.{asm,s,S}"},
	{"bazel", "*.{bazel,bazelrc,bzl,BUILD} BUILD WORKSPACE"},
	{"c", "*.[chH] *.[chH].in"},
	{"clojure", "*.{clj,cljc,cljs,cljx}"},
	{"cmake", "*.cmake CMakeLists.txt"},
	{"config", "*.{cfg,conf,config,ini}"},
	{"cpp c++", "*.{C,h,H,cc,hh,cpp,hpp,cxx,hxx}{,.in} *.inl"},
	{"cs csharp c#", "*.cs"},
	{"css", "*.{css,scss}"},
	{"cuda", "*.{cu,cuh}"},
	{"cython", "*.{pxd,pxi,pyx}"},
	{"dart", "*.dart"},
	{"docker dockerfile", "*Dockerfile*"},
	{"elisp", "*.el"},
	{"elixir", "*.{ex,exs,eex,heex,leex,livemd}"},
	{"erlang", "*.{erl,hrl}"},
	{"fortran", "*.[fF]{,77,90,95}"},
	{"fsharp", "*.{fs,fsi,fsx}"},
	{"go golang", "*.go"},
	{"gradle", "*.gradle *.gradle.kts gradle.properties gradle-wrapper.* gradlew gradlew.bat"},
	{"graphql", "*.{graphql,graphqls}"},
	{"groovy", "*.{groovy,gradle}"},
	{"h", "*.{h,hh,hpp}"},
	{"haskell hs", "*.{hs,lhs,hsc}"},
	{"html", "*.{html,htm,ejs}"},
	{"java", "*.{java,jsp,jspx,properties}"},
	{"jinja", "*.{j2,jinja,jinja2}"},
	{"js javascript", "*.{js,jsx,cjs,mjs,vue}"},
	{"json", "*.{json,sarif} composer.lock"},
	{"julia", "*.jl"},
	{"jupyter", "*.ipynb"},
	{"kotlin", "*.{kt,kts}"},
	{"lisp", "*.{el,lisp,lsp,scm}"},
	{"lock", "*.lock package-lock.json"},
	{"lua", "*.lua"},
	{"make makefile", "*.{mk,mak} [Mm]akefile Makefile.* GNUmakefile"},
	{"md markdown", "*.{md,mdx,markdown,mdown,mkd}"},
	{"objc", "*.{h,m}"},
	{"objcpp", "*.{h,mm}"},
	{"ocaml", "*.{ml,mli,mll,mly}"},
	{"perl", "*.{pl,PL,pm,perl,t}"},
	{"php", "*.{php,phtml} *.php[3-8]"},
	{"proto protobuf", "*.proto"},
	{"ps powershell", "*.{ps1,psd1,psm1,ps1xml}"},
	{"py python", "*.{py,pyi}"},
	{"r", "*.[Rr]{,md,nw}"},
	{"readme", "README* *README"},
	{"ruby", "*.{rb,rbw,rake,gemspec} Gemfile Rakefile config.ru"},
	{"rust", "*.rs"},
	{"sass", "*.{sass,scss}"},
	{"scala", "*.{scala,sbt}"},
	{"sh bash shell", "*.{sh,bash,zsh,ksh,csh,tcsh,bashrc} .{profile,bash_profile,zshrc,zshenv,zprofile}"},
	{"solidity", "*.sol"},
	{"sql", "*.{sql,psql}"},
	{"svelte", "*.svelte *.svelte.ts"},
	{"swift", "*.swift"},
	{"tex", "*.{tex,bib,cls,sty,ltx,dtx,ins}"},
	{"tf terraform", "*.{tf,tfvars}{,.json} *.terraform.lock.hcl"},
	{"toml", "*.toml Cargo.lock"},
	{"ts typescript", "*.{ts,tsx,cts,mts}"},
	{"txt", "*.txt"},
	{"verilog", "*.{v,vh,sv,svh}"},
	{"vhdl", "*.{vhd,vhdl}"},
	{"vue", "*.vue"},
	{"xml", "*.{xml,xsd,xsl,xslt,xhtml,dtd} *.xml.dist"},
	{"yaml yml", "*.{yaml,yml}"},
	{"zig", "*.zig"},
}
