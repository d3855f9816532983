// SPDX-License-Identifier: GPL-2.0-only

import java.util.ArrayList;
import java.util.List;

/**
 * JobJava MIB
 *
 * Keeps a list of small arrays in a heap of MIB, and reads it twice. As many again become
 * garbage at once, so the collector has to move the others.
 */
public class JobJava {
	private static final int SERIES_PER_MIB = 1100;
	private static final int SAMPLES = 64;

	private static long[] measure(long seed) {
		long[] samples = new long[SAMPLES];

		for (int i = 0; i < SAMPLES; i++)
			samples[i] = seed * 40503 + i * i;
		return samples;
	}

	public static void main(String[] args) {
		int count = Integer.parseInt(args[0]) * SERIES_PER_MIB;
		List<long[]> series = new ArrayList<>();
		long sum = 0;

		for (int i = 0; i < count; i++)
			series.add(measure(i).clone());

		for (int pass = 1; pass <= 2; pass++) {
			for (long[] samples : series)
				for (long sample : samples)
					sum = sum * 31 + sample;
			System.out.println(sum);
		}
	}
}
