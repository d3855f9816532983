! SPDX-License-Identifier: GPL-2.0-only
!
! job_fortran MIB
!
! Fills the first MIB of a static array, or all of it if it is smaller. Then twice replaces
! each element by a running sum. These are integers, since an emulated guest would otherwise
! spend its time on floating point.
program job_fortran
  use, intrinsic :: iso_fortran_env, only: int64, output_unit
  implicit none

  integer, parameter :: most_mib = 256, per_mib = 2**20 / 8
  integer(int64), save :: field(most_mib * per_mib)
  integer(int64) :: total
  character(len=16) :: argument
  integer :: mib, n, i, pass, status

  call get_command_argument(1, argument)
  read (argument, *, iostat=status) mib
  if (status /= 0) mib = 0
  if (mib < 1) error stop 'usage: job_fortran MIB'
  n = min(mib, most_mib) * per_mib

  do i = 1, n
    field(i) = mod(int(i, int64)**2, 1021_int64)
  end do

  do pass = 1, 2
    total = 0
    do i = 1, n
      total = total + field(i)
      field(i) = iand(total, 65535_int64)
    end do
    print '(a, i0, a, i0)', 'pass ', pass, ': ', total
    flush (output_unit)
  end do
end program job_fortran
