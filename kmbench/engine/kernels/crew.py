"""Handing a kernel to other threads in about a microsecond, without the interpreter.

A job has a `seat` for each thread. Calling a kernel with an empty seat only notes the kernel and its
arguments there, and `launch` then runs it any number of times. Each helper thread watches a mailbox for the
address of a seat. Work is claimed in chunks, so the caller never waits for a helper that has not started.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kmbench.engine.kernels.jit import Buffer, kernel, routine
from kmbench.engine.kernels.memory import I32, fetch_add, raw

# The int64 fields of a seat. Other threads add to TAKEN, so it has a cache line to itself.
TAKEN, ENTRY, MEMBER, MEMBERS, EMPTIED, RESULTS, _ARGUMENTS = 0, 8, 9, 10, 11, 12, 16
SEAT = 512
MAILBOX = 16  # int64 too: a state or an address, then the lock that a sleeping helper waits for
_AWAKE, _ASLEEP, _BUSY = 0, 1, 2
_PATIENCE = 1500  # looks at an empty mailbox before a helper sleeps: about half a millisecond
_SPINS = 100_000  # looks at a busy helper before the caller offers it its own core
_I64 = ir.IntType(64)


@intrinsic
def enlist(_: Any, seat: Any) -> Any:
    """A kernel's first statement. With an empty seat, it fills the seat and returns from the kernel."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        function, seat = builder.function, context.make_array(sig.args[0])(context, builder, args[0]).data
        results, error, *arguments = function.args  # Numba's calling convention
        layout = ir.LiteralStructType([argument.type for argument in arguments])
        assert context.get_abi_sizeof(layout) <= 8 * (SEAT - _ARGUMENTS)
        assert context.get_abi_sizeof(results.type.pointee) <= 16

        def field(builder: Any, seat: Any, index: int, kind: Any) -> Any:
            return builder.bitcast(builder.gep(seat, [I32(index)]), kind.as_pointer())

        entry = ir.Function(
            builder.module, ir.FunctionType(ir.VoidType(), [seat.type]), f"{function.name}.run"
        )
        entry.linkage = "internal"
        inner = ir.IRBuilder(entry.append_basic_block())
        held = inner.load(field(inner, entry.args[0], _ARGUMENTS, layout))
        outputs = field(inner, entry.args[0], RESULTS, results.type.pointee), inner.alloca(error.type.pointee)
        inner.call(function, [*outputs, *(inner.extract_value(held, i) for i in range(len(arguments)))])
        inner.ret_void()
        function.attributes.add("noinline")

        address = field(builder, seat, ENTRY, _I64)
        with builder.if_then(cgutils.is_null(builder, builder.load(address))):
            builder.store(cgutils.pack_struct(builder, arguments), field(builder, seat, _ARGUMENTS, layout))
            builder.store(builder.ptrtoint(entry, _I64), address)
            builder.ret(I32(0))

    return types.void(seat), emit


@routine
def claim(seat: Buffer, n: int, chunk: int) -> tuple[int, int]:
    """The first row and the size of a chunk that no other thread has. The size is 0 when none is left.

    A thread starts on the same share of the chunks in every pass, which its cache may still hold, and then
    helps with the other shares.
    """
    members, chunks = seat[MEMBERS], (n + chunk - 1) // chunk
    while seat[EMPTIED] < members:
        owner = (seat[MEMBER] + seat[EMPTIED]) % members
        index = chunks * owner // members + fetch_add(seat + ((owner - seat[MEMBER]) * SEAT + TAKEN), 1)
        if index < chunks * (owner + 1) // members:
            return index * chunk, chunk if (index + 1) * chunk < n else n - index * chunk
        seat[EMPTIED] += 1
    return 0, 0


@intrinsic
def _run(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        seat = builder.inttoptr(args[0], _I64.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [seat.type]).as_pointer()
        builder.call(builder.inttoptr(builder.load(builder.gep(seat, [I32(ENTRY)])), kind), [seat])

    return types.void(types.int64), emit


@intrinsic
def _address(_: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda context, builder, sig, args: builder.ptrtoint(args[0], _I64)


@intrinsic
def _peek(_: Any, mailbox: Any) -> Any:
    return types.int64(mailbox), lambda context, builder, sig, args: builder.load_atomic(
        args[0], "acquire", 8
    )


@intrinsic
def _replace(_: Any, mailbox: Any, old: Any, new: Any) -> Any:
    """Write `new` if the mailbox holds `old`, and say whether it did."""
    return types.boolean(
        mailbox, types.int64, types.int64
    ), lambda c, builder, s, args: builder.extract_value(builder.cmpxchg(*args, "acq_rel", "acquire"), 1)


# Python's own locks need no interpreter, and exist wherever it does.
_new_lock = types.ExternalFunction("PyThread_allocate_lock", types.intp())
_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
_yield = types.ExternalFunction("SwitchToThread" if sys.platform == "win32" else "sched_yield", types.intc())


@kernel
def serve(mailbox: Buffer) -> None:
    """A helper's whole life."""
    mailbox = raw(mailbox)
    mailbox[1], looks = _new_lock(), 0
    _acquire(mailbox[1], 1)
    while True:
        mail, looks = _peek(mailbox), looks + 1
        if mail > _BUSY and _replace(mailbox, mail, _BUSY):
            _run(mail)
            _replace(mailbox, _BUSY, _AWAKE)
            looks = 0
        elif looks > _PATIENCE and _replace(mailbox, _AWAKE, _ASLEEP):
            _acquire(mailbox[1], 1)
            looks = 0
        else:
            _yield()


@kernel
def launch(mailboxes: Buffer, seats: Buffer, members: int, wake: bool) -> tuple[int, int]:
    """Run the first seat here and offer the others to the helpers. Add up the two integers that each returns.

    Without `wake`, helpers that sleep are left to sleep.
    """
    mailboxes, seats = raw((mailboxes, seats))
    for t in range(members):
        seat = seats + t * SEAT
        seat[MEMBER], seat[MEMBERS] = t, members
        seat[TAKEN] = seat[EMPTIED] = seat[RESULTS] = seat[RESULTS + 1] = 0
    for t in range(1, members):
        mailbox, offer = mailboxes + t * MAILBOX, _address(seats + t * SEAT)
        if not _replace(mailbox, _AWAKE, offer) and wake and _replace(mailbox, _ASLEEP, offer):
            _release(mailbox[1])
    _run(_address(seats))
    first, second = seats[RESULTS], seats[RESULTS + 1]
    for t in range(1, members):
        mailbox, seat, looks = mailboxes + t * MAILBOX, seats + t * SEAT, 0
        _replace(mailbox, _address(seat), _AWAKE)
        while _peek(mailbox) == _BUSY:
            looks += 1
            if looks > _SPINS:
                _yield()
        first, second = first + seat[RESULTS], second + seat[RESULTS + 1]
    return first, second
