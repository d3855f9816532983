# SPDX-License-Identifier: GPL-2.0-only
#
# Builds the jobs of lib_jobs.sh in JOBS_OUT, for the benchmark and for the selftests. They
# take none of the includer's flags, so that both run the same programs.

JOBS_SOURCE := $(dir $(lastword $(MAKEFILE_LIST)))
JOBS_SCRIPTS := job_dict.py job_redis.py job_sqlite.sql lib_jobs.sh
JOBS_FILES := job_map job_fortran job_jemalloc job_mmap JobJava.class $(JOBS_SCRIPTS)
JOBS_FLAGS := -O2 -Wall -Wextra

$(JOBS_OUT)/job_map: $(JOBS_SOURCE)job_map.cc
	@mkdir -p $(@D)
	$(CXX) $(JOBS_FLAGS) -std=c++17 -o $@ $<

$(JOBS_OUT)/job_fortran: $(JOBS_SOURCE)job_fortran.f90
	@mkdir -p $(@D)
	gfortran $(JOBS_FLAGS) -o $@ $<

$(JOBS_OUT)/job_jemalloc: JOBS_LIBS := -l:libjemalloc.so.2
$(JOBS_OUT)/job_jemalloc $(JOBS_OUT)/job_mmap: $(JOBS_OUT)/%: $(JOBS_SOURCE)%.c
	@mkdir -p $(@D)
	$(CC) $(JOBS_FLAGS) -o $@ $< $(JOBS_LIBS)

$(JOBS_OUT)/JobJava.class: $(JOBS_SOURCE)JobJava.java
	@mkdir -p $(@D)
	javac --release 11 -d $(@D) $<

$(addprefix $(JOBS_OUT)/,$(JOBS_SCRIPTS)): $(JOBS_OUT)/%: $(JOBS_SOURCE)%
	install -D -m 644 $< $@
