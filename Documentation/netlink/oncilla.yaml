# SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note
#
# Nothing is generated from this file. "tools/dev/lint netlink" compares it with
# uapi/linux/oncilla_netlink.h, which is the source of the names, and with the module.

name: oncilla
protocol: genetlink-c
uapi-header: linux/oncilla_netlink.h
c-family-name: ocm-genl-name
c-version-name: ocm-genl-version

doc: |
  Configure and monitor Oncilla, which maps the memory of other machines over RDMA.

  Sizes are in bytes. A refused request carries an extended-ack message. No operation has
  the admin-perm flag, which stands for CAP_NET_ADMIN: the operations that change something
  check for CAP_SYS_ADMIN themselves, and their descriptions say so.

definitions:
  - name: OCM_DEFAULT_PORT
    type: const
    header: linux/oncilla_netlink.h
    value: 18600
    doc: The RDMA port that the tools use unless told otherwise.
  - name: OCM_KEY_SIZE
    type: const
    header: linux/oncilla_netlink.h
    value: 32
    doc: Bytes in the cluster key.
  - name: OCM_MAX_NODES
    type: const
    header: linux/oncilla_netlink.h
    value: 65536
    doc: The most nodes in a cluster.
  - name: OCM_MAX_NAME
    type: const
    header: linux/oncilla_netlink.h
    value: 255
    doc: The most bytes in the name of a node or of a failure domain.
  - name: OCM_MAX_CAPS
    type: const
    header: linux/oncilla_netlink.h
    value: 4096
    doc: The most caps on one node.
  - name: OCM_MAX_JOB
    type: const
    header: linux/oncilla_netlink.h
    value: 127
    doc: The most bytes in a job's id.
  - name: OCM_MAX_EXECUTABLE
    type: const
    header: linux/oncilla_netlink.h
    value: 127
    doc: The most bytes in an executable's name.
  - name: OCM_MAX_MODULE_VERSION
    type: const
    header: linux/oncilla_netlink.h
    value: 31
    doc: The most bytes in a module's release.
  - name: OCM_MAX_SURVEY_MS
    type: const
    header: linux/oncilla_netlink.h
    value: 30000
    doc: The longest timeout of survey-get and release.
  - name: OCM_HISTOGRAM_BUCKETS
    type: const
    header: linux/oncilla_netlink.h
    value: 105
    doc: The number of buckets in fault-times.
  - name: node-state
    type: enum
    enum-name: ocm-node-state
    name-prefix: ocm-node-
    doc: The state of the link from this node to a donor.
    entries:
      - name: unknown
        doc: Never tried. Links are made on demand.
      - name: connecting
        doc: A connection attempt is under way.
      - name: up
        doc: Connected.
      - name: idle
        doc: Was connected, and was disconnected for lack of use.
      - name: down
        doc: Failed. Retried automatically only while the donor holds this node's memory.
  - name: region-event
    type: enum
    enum-name: ocm-region-event
    name-prefix: ocm-region-
    doc: What a region-ntf reports.
    entries:
      - name: created
        doc: The region was created.
      - name: health
        doc: The region's health changed.
      - name: destroyed
        doc: The region was destroyed.
  - name: topic
    type: enum
    enum-name: ocm-topic
    name-prefix: ocm-topic-
    doc: |
      What a survey lists. "The counters" are faults, hits, waits, stall-ns, read, written,
      prefetched and prefetch-used.
    entries:
      - name: totals
        doc: |
          One message for the node, with lend, lent, free, borrowed, regions, resident and
          dirty; degraded and lost, of its private regions and block devices; swap-length and
          swap-used, if it has such a device; and since the module was loaded, fault-times,
          the counters of regions, swap-read, swap-written, losses and auth-failures.
          Modules after release 1.0.0 add what nodes should agree in: module-version,
          version-max, nodes, list-hash, copies, encrypt, suspicion-ms, timeout-ms and lease-ms.
      - name: uses
        doc: |
          One message for each process and each region that the process has open or mapped,
          with pid, uid, executable, any job and task-rank, and the region's id, shared-id
          (if the region has a name), length, remote, copies, health, resident, dirty and
          counters.
      - name: links
        doc: |
          For each donor that is connected or holds the node's memory, name, state,
          silent-ms, borrowed, read, written, in-flight and queued. An idle link has one
          message. A busy link has one for each busy lane, with lane and age-ns.
      - name: waiters
        doc: |
          One message for each thread that waits for a donor, with pid, tid, uid,
          executable, wait, age-ns, the region's id, offset, and the donor's name if that is
          known.
      - name: swappers
        doc: |
          While the node swaps to a block device of the module's, one message for each process
          with pages in swap, with pid, uid, executable, any job and task-rank, swapped, and
          its major faults (0 if it also uses regions).
  - name: lane-role
    type: enum
    enum-name: ocm-lane-role
    name-prefix: ocm-role-
    doc: What a lane, one of the queue pairs of a link, carries.
    entries:
      - name: demand
        doc: The reads that page faults wait for.
      - name: read
        doc: Other reads.
      - name: write
        doc: Writes.
  - name: wait-kind
    type: enum
    enum-name: ocm-wait-kind
    name-prefix: ocm-wait-
    doc: What a thread waits for.
    entries:
      - name: fault
        doc: A page fault. Listed only after 40 ms.
      - name: transfer
        doc: An explicit transfer.
      - name: flush
        doc: A flush of dirty pages.
  - name: health
    type: enum
    header: linux/oncilla.h
    enum-name: ocm-health
    name-prefix: ocm-
    doc: The state of a region's worst part.
    entries:
      - name: healthy
        doc: Every byte has all its copies, on donors that answer.
      - name: degraded
        doc: Some copies are missing, silent or being rebuilt.
      - name: lost
        doc: Some ranges have no copy left.
      - name: unreachable
        doc: Only in the ioctl that lists names. Some ranges are only on silent donors.

attribute-sets:
  - name: oncilla
    enum-name: ocm-nlattr
    name-prefix: ocm-a-
    attr-cnt-name: __ocm-a-max
    attr-max-name: ocm-a-max
    doc: The attributes of all operations.
    attributes:
      - name: pad
        type: pad
        doc: Aligns a 64-bit attribute.
      - name: node
        type: nest
        nested-attributes: node
        multi-attr: true
        doc: One node of the cluster. The order of these attributes gives the ranks.
      - name: rank
        type: u32
        doc: A node's position in the list of nodes, from 0.
      - name: name
        type: string
        checks: { max-len: OCM_MAX_NAME }
        doc: The name of a node or of a block device, or the command that created a region.
      - name: addr
        type: binary
        doc: An IPv4 address of 4 bytes or an IPv6 address of 16, in network order.
      - name: port
        type: u16
        checks: { min: 1 }
        doc: The RDMA port on which a node listens, in host order.
      - name: domain
        type: string
        checks: { max-len: OCM_MAX_NAME }
        doc: A node's failure domain. Nodes with the same one are taken to fail together.
      - name: key
        type: binary
        checks: { exact-len: OCM_KEY_SIZE }
        doc: The cluster key. No reply contains it.
      - name: key-grace-ms
        type: u32
        checks: { max: 604800000 }
        doc: How long the previous key stays valid. The default is one hour.
      - name: lend
        type: u64
        doc: How much memory a node offers to lend. The default is 0.
      - name: timeout-ms
        type: u32
        doc: |
          As a setting, how long an access waits for silent donors, from 1 s to 1 day
          (default 30 s). In survey-get and release, how long to wait for the node, from 1
          ms to OCM_MAX_SURVEY_MS (default 3 s).
      - name: lease-ms
        type: u32
        checks: { min: 1000, max: 86400000 }
        doc: |
          The silence after which a donor frees a borrower's memory, and a borrower counts a
          donor's as lost. The default is 120 s.
      - name: suspicion-ms
        type: u32
        checks: { min: 200, max: 86400000 }
        doc: |
          The silence after which another copy is used. The default is 3 s. At most half
          of timeout-ms and half of lease-ms takes effect.
      - name: copies
        type: u32
        checks: { min: 1, max: 3 }
        doc: |
          How many copies a region or block device keeps. As a setting, the default for new
          ones, which starts as 1.
      - name: tos
        type: u8
        doc: The RoCE traffic class of new connections, or 0 for the system's default.
      - name: force
        type: flag
        doc: Leave the cluster even while memory is lent or borrowed.
      - name: nodes
        type: u32
        doc: How many nodes the cluster lists.
      - name: device
        type: string
        doc: The RDMA device on which this node listens.
      - name: device-port
        type: u32
        doc: The port of that device.
      - name: mtu
        type: u32
        doc: The RDMA payload of one packet.
      - name: version-min
        type: u32
        doc: The oldest version of the wire protocol that a node speaks.
      - name: version-max
        type: u32
        doc: The newest version of the wire protocol that a node speaks.
      - name: lent
        type: u64
        doc: What the reporting node has lent, in all or to the peer that the message is about.
      - name: free
        type: u64
        doc: What a node could still lend.
      - name: excess
        type: u64
        doc: What is lent and wanted back.
      - name: stuck
        type: u64
        doc: The part of excess that borrowers have no room for elsewhere.
      - name: borrowed
        type: u64
        doc: |
          What the reporting node has borrowed, in all or from the peer that the message is
          about.
      - name: regions
        type: u32
        doc: How many regions a node has.
      - name: state
        type: u32
        enum: node-state
        doc: The state of the link to a peer.
      - name: error
        type: u32
        doc: |
          Why the last connection or attempt failed, as a positive errno, or 0. The header
          lists the usual values, at enum ocm_node_state.
      - name: read
        type: u64
        doc: Bytes read from donors.
      - name: written
        type: u64
        doc: Bytes written to donors.
      - name: connects
        type: u64
        doc: How many handshakes with a node have completed.
      - name: rtt-ns
        type: u64
        doc: The round-trip time of the last heartbeat.
      - name: silent-ms
        type: u64
        doc: The time since a peer's last message.
      - name: id
        type: u64
        doc: The number of a region or of a block device on its node.
      - name: uid
        type: u32
        doc: The user of a region, a process or a cap.
      - name: pid
        type: u32
        doc: A process. In region-get and region-ntf, the region's creator.
      - name: length
        type: u64
        doc: The size of a region or of a block device.
      - name: health
        type: u32
        enum: health
        doc: The health of a region or of a block device.
      - name: resident
        type: u64
        doc: What is cached in local memory.
      - name: dirty
        type: u64
        doc: The part of resident that the donors do not have yet.
      - name: degraded
        type: u64
        doc: The part of length that is short of a copy.
      - name: lost
        type: u64
        doc: The part of length that has no copy left.
      - name: faults
        type: u64
        doc: Page faults that fetched their page from a donor.
      - name: event
        type: u32
        enum: region-event
        doc: What happened to a region.
      - name: cgroup
        type: u64
        doc: A cgroup v2 id, which is the inode number of the cgroup's directory.
      - name: any-peer
        type: flag
        doc: The cap applies to each peer that has no cap of its own.
      - name: limit
        type: u64
        doc: The most that a cap allows, counting every copy.
      - name: used
        type: u64
        doc: What counts against a cap, or what each copy of a block device holds on donors.
      - name: reserve
        type: flag
        doc: The block device takes all its memory when it is made, and has no discard.
      - name: self
        type: flag
        doc: The message describes the reporting node.
      - name: topic
        type: u32
        enum: topic
        doc: What a survey lists.
      - name: job
        type: string
        checks: { max-len: OCM_MAX_JOB }
        doc: The id of a batch job.
      - name: task-rank
        type: u32
        doc: The number that a job's launcher gave to a process.
      - name: executable
        type: string
        checks: { max-len: OCM_MAX_EXECUTABLE }
        doc: The name of a process's executable, or of a waiting thread.
      - name: tid
        type: u32
        doc: A thread.
      - name: processes
        type: u32
        doc: How many processes a release killed.
      - name: shared-id
        type: u64
        doc: The number of a named region, which is the same on every node.
      - name: remote
        type: u64
        doc: The part of length that has memory on donors.
      - name: hits
        type: u64
        doc: Page faults that did not have to wait.
      - name: waits
        type: u64
        doc: Page faults that had to wait.
      - name: prefetched
        type: u64
        doc: The part of read that was read ahead of use.
      - name: prefetch-used
        type: u64
        doc: The part of prefetched that was then used.
      - name: stall-ns
        type: u64
        doc: The total time of all waits.
      - name: fault-times
        type: binary
        sub-type: u64
        doc: |
          A histogram of the times of waits, with OCM_HISTOGRAM_BUCKETS counts. Bucket i
          counts the times below OCM_HISTOGRAM_END(i) ns that no earlier bucket counts. The
          last bucket also counts all longer times.
      - name: lane
        type: u32
        enum: lane-role
        doc: The lane that the message is about.
      - name: in-flight
        type: u32
        doc: Operations that are posted to the RDMA device.
      - name: queued
        type: u32
        doc: Operations that wait to be posted.
      - name: age-ns
        type: u64
        doc: The age of a lane's oldest operation, or how long a thread has waited.
      - name: wait
        type: u32
        enum: wait-kind
        doc: What a thread waits for.
      - name: offset
        type: u64
        doc: The place in the region that a thread waits for.
      - name: ack-timeout
        type: u32
        checks: { max: 31 }
        doc: |
          New connections resend a packet after 4.096 microseconds times two to this power. It
          starts as 16, and 0 leaves it to the system.
      - name: confirm-writes
        type: u32
        checks: { max: 1 }
        doc: 1 if new links follow their writes with a read, as they always do on iWARP.
      - name: key-room
        type: u64
        doc: The most bytes that the device's remote keys could still lend.
      - name: module-version
        type: string
        checks: { max-len: OCM_MAX_MODULE_VERSION }
        doc: The module's release, as modinfo shows it.
      - name: list-hash
        type: u32
        doc: A hash of the listed addresses, ports and failure domains, in order of rank.
      - name: encrypt
        type: u32
        checks: { max: 1 }
        doc: |
          1 for a region or block device that is encrypted. As a setting, 1 encrypts every new
          private region and block device, also those that do not ask for it.
      - name: gid
        type: u32
        doc: The group of a cap.
      - name: swapped
        type: u64
        doc: The bytes of a process's private memory that are in any swap area.
      - name: swap-length
        type: u64
        doc: The length of all of a node's block devices.
      - name: swap-used
        type: u64
        doc: Of swap-length, the bytes that have memory on donors.
      - name: swap-read
        type: u64
        doc: Bytes that a node's block devices have read.
      - name: swap-written
        type: u64
        doc: Bytes that a node's block devices have written.
      - name: losses
        type: u64
        doc: How often a private region or a block device became lost.
      - name: auth-failures
        type: u64
        doc: Reads of an encrypted page that had been changed.
  - name: node
    subset-of: oncilla
    doc: One node in a request to go up. Only the domain is optional.
    attributes:
      - name: name
      - name: addr
      - name: port
      - name: domain

operations:
  enum-name: ocm-cmd
  name-prefix: ocm-cmd-
  list:
    - name: up
      doc: |
        Join a cluster, or change the list of nodes. The rank is this node's. The key is
        optional once the node is up. Nodes are matched by address and port, and this node's
        own cannot change (EBUSY). The reply is that of status-get. Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes:
            [ node, rank, key, key-grace-ms, lend, timeout-ms, lease-ms, suspicion-ms,
              copies, tos, ack-timeout, confirm-writes, encrypt ]
        reply:
          attributes: &status
            [ version-min, version-max, rank, name, addr, port, nodes, device, device-port,
              mtu, timeout-ms, lease-ms, suspicion-ms, copies, tos, key-grace-ms, lend,
              lent, free, excess, stuck, borrowed, regions, ack-timeout, confirm-writes,
              key-room, encrypt ]
    - name: set
      doc: |
        Change settings. Without key, key-grace-ms sets the time that the previous key has
        left. When lend falls below what is lent, borrowers move the excess away. Fails with
        ENETDOWN unless the node is up. Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes:
            [ key, key-grace-ms, lend, timeout-ms, lease-ms, suspicion-ms, copies, tos,
              ack-timeout, confirm-writes, encrypt ]
    - name: down
      doc: |
        Leave the cluster. Without force, fails with EBUSY while anything is lent or
        borrowed. Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes: [ force ]
    - name: status-get
      doc: |
        Describe this node. Until the node is up, the reply has only the versions. It has
        device, device-port and mtu only while the node listens, and key-grace-ms only while
        a previous key is valid.
      attribute-set: oncilla
      do:
        reply:
          attributes: *status
    - name: node-get
      doc: |
        List the nodes. A node that was removed but still holds this node's memory has no
        rank. The versions and mtu appear once a node has sent them. After the first
        handshake, so do lend, free, rtt-ns and silent-ms.
      attribute-set: oncilla
      dump:
        reply:
          attributes:
            [ rank, name, addr, port, self, domain, state, error, borrowed, lent, read,
              written, connects, version-min, version-max, mtu, lend, free, rtt-ns,
              silent-ms ]
    - name: node-probe
      doc: Start connecting to the node with the rank, or to all nodes. Does not wait.
      attribute-set: oncilla
      do:
        request:
          attributes: [ rank ]
    - name: node-ntf
      doc: A node's state changed.
      notify: node-get
      mcgrp: nodes
    - name: region-get
      doc: List the caller's regions, or with CAP_SYS_ADMIN all regions.
      attribute-set: oncilla
      dump:
        reply:
          attributes:
            [ id, uid, pid, name, length, copies, health, remote, resident, dirty, degraded,
              lost, faults, read, written, encrypt ]
    - name: region-ntf
      doc: A region was created or destroyed, or its health changed.
      attribute-set: oncilla
      event:
        attributes:
          [ event, id, uid, pid, name, length, copies, health, remote, resident, dirty,
            degraded, lost, faults, read, written, encrypt ]
      mcgrp: regions
    - name: borrower-get
      doc: |
        List the nodes that this node lends to. The state is up, or down while the lease
        runs out.
      attribute-set: oncilla
      dump:
        reply:
          attributes: [ addr, port, state, lent, excess, stuck, silent-ms ]
    - name: cap-set
      doc: |
        Set the limit for exactly one of uid, gid, cgroup, addr and any-peer. Without a limit,
        remove the cap. Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes: [ uid, gid, cgroup, addr, any-peer, limit ]
    - name: cap-get
      doc: List the caps. The cap for any-peer has no used.
      attribute-set: oncilla
      dump:
        reply:
          attributes: [ uid, gid, cgroup, addr, any-peer, limit, used ]
    - name: swap-add
      doc: |
        Make a block device. Only the length is required. The reply is that of swap-get.
        Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes: [ length, copies, reserve, encrypt ]
        reply:
          attributes: &swap
            [ id, name, length, copies, reserve, health, used, degraded, lost, read, written,
              encrypt ]
    - name: swap-del
      doc: Remove a block device. Fails with EBUSY while the device is open. Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes: [ id ]
    - name: swap-get
      doc: List the block devices.
      attribute-set: oncilla
      dump:
        reply:
          attributes: *swap
    - name: survey-get
      doc: |
        List what the node with the rank (by default this node) knows on a topic. The topic
        decides which attributes the messages have. Without CAP_SYS_ADMIN, uses, waiters
        and swappers list only the caller's processes. A dump that can wait starts with an
        NLMSG_NOOP, and can end in an error after some messages.
      attribute-set: oncilla
      dump:
        request:
          attributes: [ rank, timeout-ms, topic ]
        reply:
          attributes:
            [ lend, lent, free, borrowed, regions, resident, dirty, fault-times, faults,
              hits, waits, stall-ns, read, written, prefetched, prefetch-used, pid, uid,
              executable, job, task-rank, id, shared-id, length, remote, copies, health,
              name, state, silent-ms, in-flight, queued, lane, age-ns, tid, wait, offset,
              module-version, version-max, nodes, list-hash, encrypt, suspicion-ms, timeout-ms,
              lease-ms,
              degraded, lost, losses, swapped, swap-length, swap-used, swap-read,
              swap-written, auth-failures ]
    - name: release
      doc: |
        Kill the processes of a job that use regions on the node with the rank (by default
        this node). Does not wait for the processes to end. Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes: [ rank, timeout-ms, job ]
        reply:
          attributes: [ processes ]
    - name: key-check
      doc: |
        Compare a key with this node's newest, and change nothing. Fails with EKEYREJECTED if
        they differ. Needs CAP_SYS_ADMIN.
      attribute-set: oncilla
      do:
        request:
          attributes: [ key ]

mcast-groups:
  list:
    - name: nodes
    - name: regions
      flags: [ admin-perm ]
