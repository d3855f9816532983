// SPDX-License-Identifier: GPL-2.0-only
/*
 * job_map MIB
 *
 * Keeps MIB of events in a std::map by their time, at which they arrive nearly in order.
 * Reads them all twice, and looks some up at random.
 */
#include <cstdlib>
#include <iostream>
#include <map>
#include <random>
#include <string>

constexpr size_t EVENTS_PER_MIB = 4096;
constexpr size_t LOOKUPS_PER_MIB = 16;
constexpr size_t INTERVAL = 100;

int main(int argc, char **argv)
{
	size_t mib = argc == 2 ? std::strtoul(argv[1], nullptr, 10) : 0;
	size_t count = mib * EVENTS_PER_MIB, sum = 0;
	std::map<size_t, std::string> events;
	std::minstd_rand random;

	if (!mib) {
		std::cerr << "usage: job_map MIB\n";
		return 2;
	}
	for (size_t i = 0; i < count; i++) {
		size_t time = i * INTERVAL + random() % (10 * INTERVAL);

		events.emplace(time, std::string(96 + time % 128, 'a' + i % 26));
	}

	for (int pass = 1; pass <= 2; pass++) {
		for (const auto &[time, text] : events)
			sum = sum * 31 + time + text.front() + text.back();
		std::cout << "pass " << pass << ": " << sum << std::endl;
	}
	for (size_t i = 0; i < mib * LOOKUPS_PER_MIB; i++) {
		auto event = events.lower_bound(random() % (count * INTERVAL));

		if (event != events.end())
			sum = sum * 31 + event->second.back();
	}
	std::cout << events.size() << " events: " << sum << std::endl;
	return 0;
}
