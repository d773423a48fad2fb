EXTENSION = colocate
MODULE_big = colocate

ROOT := $(dir $(firstword $(MAKEFILE_LIST)))
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(ROOT)colocate.control)
SOURCES := $(patsubst $(ROOT)%,%,$(sort $(wildcard $(ROOT)src/*.c $(ROOT)src/*/*/*.c)))
OBJS = $(SOURCES:.c=.o)
DATA = $(patsubst $(ROOT)%,%,$(wildcard $(ROOT)sql/colocate--*--*.sql))
DATA_built = sql/colocate--$(EXTVERSION).sql
SCRIPTS = src/tools/colocate-cluster
EXTRA_CLEAN = $(OBJS:.o=.d)

PG_CPPFLAGS = -iquote $(ROOT)src -I$(libpq_srcdir) -DCOLOCATE_VERSION='"$(EXTVERSION)"'
PG_CFLAGS = -MMD -MP
SHLIB_LINK = $(libpq) $(filter -lcrypto,$(LIBS)) -pthread -Wl,--version-script=$(ROOT)src/exports.map

# Nothing here gains from JIT inlining, and bitcode would need the server's clang.
override with_llvm = no

# The tests need a cluster, which PGXS cannot give them.
NO_INSTALLCHECK = 1

PG_CONFIG ?= pg_config
export PG_CONFIG

# These goals need no PostgreSQL, or install it where it is missing, so they cannot count on PGXS.
SELF_CONTAINED = test bench sanitize lint demo demo-psql demo-stop dist deb
ifneq ($(filter-out $(SELF_CONTAINED),$(or $(MAKECMDGOALS),all)),)
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
WAY_OUT = "$(ROOT)src/tools/require-packages build" installs or names what is missing, \
	and PG_CONFIG=/path/to/pg_config chooses another PostgreSQL
ifeq ($(PGXS),)
$(error $(PG_CONFIG) leads to no PostgreSQL to build for. $(WAY_OUT))
endif
include $(PGXS)
-include $(OBJS:.o=.d)

ifneq ($(filter-out clean uninstall installcheck,$(or $(MAKECMDGOALS),all)),)
HEADERS_NEEDED = $(includedir_server)/postgres.h $(includedir)/libpq-fe.h
HEADERS_MISSING := $(filter-out $(wildcard $(HEADERS_NEEDED)),$(HEADERS_NEEDED))
ifeq ($(filter 15 16 17 18,$(MAJORVERSION)),)
$(error colocate needs PostgreSQL 15 to 18, not $(MAJORVERSION). Choose one with PG_CONFIG)
else ifneq ($(HEADERS_MISSING),)
$(error PostgreSQL's headers are missing: $(HEADERS_MISSING). $(WAY_OUT))
endif
endif

# The tutorial's data.
.PHONY: install-sample uninstall-rest
install: install-sample
install-sample:
	$(MKDIR_P) '$(DESTDIR)$(datadir)/colocate'
	$(INSTALL_DATA) $(ROOT)docs/musicstore.sql '$(DESTDIR)$(datadir)/colocate/'

# PGXS misses a script that came from a subfolder.
uninstall: uninstall-rest
uninstall-rest:
	rm -rf '$(DESTDIR)$(datadir)/colocate' '$(DESTDIR)$(bindir)/colocate-cluster'

# Only automatic failover needs libcurl.
ifeq ($(shell $(CC) $(CPPFLAGS) -include curl/curl.h -E -x c /dev/null >/dev/null 2>&1 && echo y),y)
src/cluster/etcd/etcd_http.o: override CPPFLAGS += -DCOLOCATE_LIBCURL
SHLIB_LINK += -lcurl
else
src/cluster/etcd/etcd_http.o: override CPPFLAGS += \
	$(warning $(CC) does not find curl/curl.h; building without etcd and automatic failover)
endif

# Only the management API needs libmicrohttpd.
ifeq ($(shell $(CC) $(CPPFLAGS) -include microhttpd.h -E -x c /dev/null >/dev/null 2>&1 && echo y),y)
src/cluster/http/server.o: override CPPFLAGS += -DCOLOCATE_LIBMICROHTTPD
SHLIB_LINK += -lmicrohttpd
else
src/cluster/http/server.o: override CPPFLAGS += \
	$(warning $(CC) does not find microhttpd.h; building without the management API)
endif

# It holds the version, which is compiled in.
$(OBJS): $(ROOT)colocate.control

# Nodes compare this checksum of the fields and flags of our plan nodes, without the comments.
PLAN_NODES = $(ROOT)src/query/executor/plan_nodes.h
src/network/protocol/protocol_version.o: $(PLAN_NODES)
src/network/protocol/protocol_version.o: override CPPFLAGS += -DCOLOCATE_PLAN_NODES=$(shell \
	sed -n 's,/\*.*\*/,,; /^typedef enum/,/^}/p; /^.define [A-Z_]* /p' $(PLAN_NODES) | \
	tr -d ' \t\n' | cksum | cut -d ' ' -f 1)U

# A build in another folder takes sources from this one, but never its objects.
VPATH =
vpath %.c $(ROOT)
vpath %.control $(ROOT)
$(OBJS): | $(sort $(dir $(OBJS)))
$(sort $(dir $(OBJS))):
	@mkdir -p $@
endif

sql/colocate--$(EXTVERSION).sql: $(sort $(wildcard $(ROOT)sql/install/*.sql))
	@mkdir -p $(@D)
	cat $^ > $@

.PHONY: installcheck $(SELF_CONTAINED)

installcheck:
	@$(ROOT)test/run $(foreach test,$(TESTS) $(REGRESS),'$(test)')

# Those two spend minutes compiling and searching, and seldom see a change.  CI runs them.
test: TESTS = !model_test !packages_test
test:
	@$(ROOT)src/tools/require-packages build test
	@$(ROOT)src/tools/require-packages applications || echo "Their tests will be skipped." >&2
	+@build=$$($(ROOT)src/tools/build test -DCOLOCATE_FAULT_POINTS) && \
		$(ROOT)test/run --build "$$build" $(PRELOAD:%=--preload=%) $(foreach test,$(TESTS),'$(test)')

bench:
	@$(ROOT)src/tools/require-packages build test
	+@build=$$($(ROOT)src/tools/build bench) && $(ROOT)test/bench --build "$$build" $(OPTIONS)

# The server is not built with the sanitizers, so their library has to be loaded ahead of it.  An
# empty library starts them first of all: started from another's constructor, they can hang gettext.
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
sanitize:
	@$(ROOT)src/tools/require-packages build test
	+@build=$$($(ROOT)src/tools/build sanitize -DCOLOCATE_FAULT_POINTS $(SANITIZERS)) && \
		first=$$(mktemp) && trap 'rm -f "$$first"' EXIT && \
		cc -shared -fsanitize=address -Wl,-z,initfirst -x c /dev/null -o "$$first" && \
		chmod a+r "$$first" && \
		LD_PRELOAD="$$(ldd "$$build/colocate.so" | awk '/libasan/ { print $$3 }') $$first" \
		ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0 \
		UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1 \
		$(ROOT)test/run --build "$$build" $(foreach test,$(TESTS),'$(test)')

ARCHIVE = $(ROOT)build/colocate-$(EXTVERSION).tar.gz
DISTRIBUTED = .ci .clang-format .clang-tidy .gitignore CHANGELOG.md CONTRIBUTING.md LICENSE \
	META.json Makefile README.md colocate.control debian docs expected sql src test
dist:
	@mkdir -p $(ROOT)build
	@tar -czf $(ARCHIVE) -C $(ROOT) --transform='s,^,colocate-$(EXTVERSION)/,' \
		--sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX \
		--exclude='*.[od]' --exclude=__pycache__ --exclude=sql/colocate--$(EXTVERSION).sql \
		$(DISTRIBUTED)
	@echo $(abspath $(ARCHIVE))

deb: dist
	@$(ROOT)src/tools/require-packages build deb
	@$(ROOT)src/tools/deb $(ARCHIVE) $(EXTVERSION)

lint:
	@$(ROOT)src/tools/require-packages build lint
	@$(ROOT)src/tools/lint

demo:
	+@$(ROOT)src/tools/demo start

demo-psql:
	@$(ROOT)src/tools/demo psql $(NODE)

demo-stop:
	@$(ROOT)src/tools/demo stop
