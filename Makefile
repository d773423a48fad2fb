EXTENSION = colocate
EXTVERSION = 0.1.0
MODULE_big = colocate

ROOT := $(dir $(firstword $(MAKEFILE_LIST)))
SOURCES := $(patsubst $(ROOT)%,%,$(sort $(wildcard $(ROOT)src/*.c $(ROOT)src/*/*.c)))
OBJS = $(SOURCES:.c=.o)
DATA_built = sql/colocate--$(EXTVERSION).sql
SCRIPTS = src/tools/colocate-cluster
EXTRA_CLEAN = $(OBJS:.o=.d)

PG_CPPFLAGS = -iquote $(ROOT)src -I$(libpq_srcdir) -DCOLOCATE_VERSION='"$(EXTVERSION)"'
PG_CFLAGS = -MMD -MP
SHLIB_LINK = $(libpq) -Wl,--version-script=$(ROOT)src/exports.map

# Nothing here gains from JIT inlining, and bitcode would need the server's clang.
override with_llvm = no

# The tests need a cluster, which PGXS cannot give them.
NO_INSTALLCHECK = 1

PG_CONFIG ?= pg_config
export PG_CONFIG

# These goals install PostgreSQL where it is missing, so they cannot count on PGXS.
SELF_CONTAINED = test bench sanitize lint demo demo-psql demo-stop
ifneq ($(filter-out $(SELF_CONTAINED),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
-include $(OBJS:.o=.d)

# Only automatic failover needs libcurl.
ifeq ($(shell $(CC) $(CPPFLAGS) -include curl/curl.h -E -x c /dev/null >/dev/null 2>&1 && echo y),y)
src/cluster/etcd_http.o: override CPPFLAGS += -DCOLOCATE_LIBCURL
SHLIB_LINK += -lcurl
else
src/cluster/etcd_http.o: override CPPFLAGS += \
	$(warning $(CC) does not find curl/curl.h; building without etcd and automatic failover)
endif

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

test:
	@$(ROOT)src/tools/require-packages build test
	@$(ROOT)src/tools/require-packages applications || echo "Their tests will be skipped." >&2
	+@build=$$($(ROOT)src/tools/build test -DCOLOCATE_FAULT_POINTS) && \
		$(ROOT)test/run --build "$$build" $(foreach test,$(TESTS),'$(test)')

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

lint:
	@$(ROOT)src/tools/require-packages build lint
	@$(ROOT)src/tools/lint

demo:
	+@$(ROOT)src/tools/demo start

demo-psql:
	@$(ROOT)src/tools/demo psql $(NODE)

demo-stop:
	@$(ROOT)src/tools/demo stop
