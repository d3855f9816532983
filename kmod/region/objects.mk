# SPDX-License-Identifier: GPL-2.0-only

oncilla-y += api/device.o api/device_region.o api/device_transfer.o
oncilla-y += region/budget.o region/buffer.o region/cache.o region/chunk.o region/clean.o \
	     region/dirty.o region/engine.o region/fault.o region/fence.o region/fetch.o \
	     region/flush.o region/inode.o region/prefetch.o region/queue.o region/region.o \
	     region/room.o region/stride.o region/writeback.o
