// SPDX-License-Identifier: GPL-2.0-only
/* Tells from a program's file whether a preloaded library can reach its memory. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "run.h"

/* As in the kernel. */
#define MAX_INTERPRETERS	4
#define MAX_FIRST_LINE		256

#define MAX_NOTES	4096

static bool read_at(int fd, void *buffer, size_t length, uint64_t offset)
{
	return pread(fd, buffer, length, (off_t)offset) == (ssize_t)length;
}

/* Go's linker adds a note with the build's id. */
static bool has_go_note(int fd, const Elf64_Phdr *segment)
{
	uint64_t unit = segment->p_align == 8 ? 8 : 4, at = 0;
	struct {
		Elf64_Nhdr header;
		char name[4];
	} note;

	while (at < segment->p_filesz && at < MAX_NOTES &&
	       read_at(fd, &note, sizeof(note), segment->p_offset + at)) {
		if (!memcmp(note.name, "Go", sizeof("Go")))
			return true;
		at = (at + sizeof(note.header) + note.header.n_namesz + unit - 1) & -unit;
		at = (at + note.header.n_descsz + unit - 1) & -unit;
	}
	return false;
}

static const char *elf_obstacle(int fd, const Elf64_Ehdr *header)
{
	bool dynamic = false;
	Elf64_Phdr segment;

	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return "a 32-bit program";
	for (size_t i = 0; i < header->e_phnum; i++) {
		/* The kernel will say what is wrong with it. */
		if (!read_at(fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)))
			return NULL;
		if (segment.p_type == PT_NOTE && has_go_note(fd, &segment))
			return "a Go program";
		dynamic |= segment.p_type == PT_INTERP;
	}
	return dynamic || !header->e_phnum ? NULL : "statically linked";
}

/* The loader ignores LD_PRELOAD's paths for a program that gains privileges. */
static bool gains_privileges(int fd, const struct stat *file)
{
	struct statvfs mount;

	if (fstatvfs(fd, &mount) || mount.f_flag & ST_NOSUID)
		return false;
	return (file->st_mode & S_ISUID && file->st_uid != getuid()) ||
	       (file->st_mode & S_ISGID && file->st_gid != getgid()) ||
	       (getuid() && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static const char *file_obstacle(const char *path)
{
	union {
		char text[MAX_FIRST_LINE + 1];
		Elf64_Ehdr elf;
	} start = {};
	const char *obstacle = NULL;

	for (int depth = 0; path && depth <= MAX_INTERPRETERS; depth++) {
		/* It could be a FIFO. */
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		struct stat file;
		char *rest;

		if (fd < 0)
			break;
		path = NULL;
		memset(&start, 0, sizeof(start));
		if (!fstat(fd, &file) && S_ISREG(file.st_mode) && read(fd, start.text, MAX_FIRST_LINE) > 0) {
			if (!memcmp(start.text, "#!", 2))
				path = strtok_r(start.text + 2, " \t\n", &rest);
			else if (!memcmp(start.text, ELFMAG, SELFMAG))
				obstacle = gains_privileges(fd, &file) ? "set-user-ID or privileged" :
									 elf_obstacle(fd, &start.elf);
		}
		close(fd);
	}
	return obstacle;
}

const char *program_obstacle(const char *command)
{
	char *list, *rest, *directory;
	const char *obstacle = NULL;
	bool found = false;

	if (strchr(command, '/'))
		return access(command, X_OK) ? NULL : file_obstacle(command);
	/* As execvp() searches. */
	list = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
	for (rest = list; !found && (directory = strsep(&rest, ":"));) {
		char *path = xasprintf("%s/%s", *directory ? directory : ".", command);
		struct stat file;

		found = !access(path, X_OK) && !stat(path, &file) && S_ISREG(file.st_mode);
		if (found)
			obstacle = file_obstacle(path);
		free(path);
	}
	free(list);
	return obstacle;
}
