# SPDX-License-Identifier: GPL-2.0-only
# The tests that speak the wire protocol from user space.

PEER_TESTS := $(addprefix $(OUTPUT)/peer_,handshake requests donor parts)

$(PEER_TESTS): $(wildcard peer/*.c) ../kmod/cluster/wire/wire.c $(wildcard ../kmod/cluster/wire/wire*.h)
$(PEER_TESTS): LDLIBS += -lrdmacm -libverbs -lcrypto
