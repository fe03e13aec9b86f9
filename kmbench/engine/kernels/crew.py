"""Handing a kernel to other threads in about a microsecond, without the interpreter.

Calling a kernel with a job's memory only notes the kernel and its arguments there. `launch` then runs it any
number of times, on a `seat` for each thread. Each helper thread watches a mailbox for the address of a seat.
Work is claimed in chunks, so the caller never waits for a helper that has not started.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kmbench.engine.kernels.jit import Buffer, kernel, routine
from kmbench.engine.kernels.memory import I32, address, fetch_add, raw, raw_type, raw_value
from kmbench.engine.kernels.sleep import give_way, make_bed, sleep, wake

# A job's memory is int64: a seat with no MEMBERS, the kernel's address, its arguments, then the seats.
TAKEN, _JOB, _MEMBER, MEMBERS, _EMPTIED, _RESULTS = range(6)
SEAT = 16
_ENTRY, _ARGUMENTS, HEAD = SEAT, SEAT + 1, 512
MAILBOX = 32  # int64 too: a state or an address, then a bed
_AWAKE, _ASLEEP, _BUSY = 0, 1, 2
_SPINS = 50_000  # looks at a mailbox before a thread starts to offer its core to others: tens of microseconds
_PATIENCE = _SPINS + 1000  # and before a helper sleeps: about half a millisecond
_I64 = ir.IntType(64)
_ENTRANCE = ir.FunctionType(ir.VoidType(), [_I64.as_pointer()] * 2)  # a seat and its job


def _field(builder: Any, words: Any, index: int, kind: Any = _I64) -> Any:
    return builder.bitcast(builder.gep(words, [I32(index)]), kind.as_pointer())


@intrinsic
def enlist(_: Any, values: Any) -> Any:
    """`raw` for a job's kernel, whose seat comes first. On the call from Python, the kernel returns here."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        function = builder.function
        seat = context.make_array(values.types[0])(context, builder, builder.extract_value(args[0], 0)).data
        results, error, *arguments = function.args  # Numba's calling convention, with arrays flattened
        layout = ir.LiteralStructType([argument.type for argument in arguments])
        assert context.get_abi_sizeof(layout) <= 8 * (HEAD - _ARGUMENTS)
        assert context.get_abi_sizeof(results.type.pointee) <= 16

        entry = ir.Function(builder.module, _ENTRANCE, f"{function.name}.entry")
        entry.linkage, inner, (own, job) = "internal", ir.IRBuilder(entry.append_basic_block()), entry.args
        held = inner.load(_field(inner, job, _ARGUMENTS, layout))
        passed = [inner.extract_value(held, i) for i in range(len(arguments))]
        passed[layout.elements.index(seat.type)] = own
        outputs = _field(inner, own, _RESULTS, results.type.pointee), inner.alloca(error.type.pointee)
        inner.call(function, [*outputs, *passed])
        inner.ret_void()
        function.attributes.add("noinline")

        with builder.if_then(cgutils.is_null(builder, builder.load(_field(builder, seat, MEMBERS)))):
            builder.store(cgutils.pack_struct(builder, arguments), _field(builder, seat, _ARGUMENTS, layout))
            builder.store(entry, _field(builder, seat, _ENTRY, entry.type))
            builder.ret(I32(0))
        return raw_value(context, builder, values, args[0], builder.load(_field(builder, seat, _MEMBER)))

    return raw_type(values)(values), emit


@routine
def claim(seat: Buffer, n: int, chunk: int) -> tuple[int, int]:
    """The first row and the size of a chunk that no other thread has. The size is 0 when none is left.

    A thread starts on the same share of the chunks in every pass, which its cache may still hold, and then
    helps with the other shares.
    """
    members, chunks = seat[MEMBERS], (n + chunk - 1) // chunk
    while seat[_EMPTIED] < members:
        owner = (seat[_MEMBER] + seat[_EMPTIED]) % members
        index = chunks * owner // members + fetch_add(seat + ((owner - seat[_MEMBER]) * SEAT + TAKEN), 1)
        if index < chunks * (owner + 1) // members:
            return index * chunk, chunk if (index + 1) * chunk < n else n - index * chunk
        seat[_EMPTIED] += 1
    return 0, 0


@intrinsic
def _run(_: Any, seat: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        seat = builder.inttoptr(args[0], _I64.as_pointer())
        job = builder.load(_field(builder, seat, _JOB, seat.type))
        builder.call(builder.load(_field(builder, job, _ENTRY, _ENTRANCE.as_pointer())), [seat, job])

    return types.void(types.int64), emit


@intrinsic
def _peek(_: Any, mailbox: Any) -> Any:
    return types.int64(mailbox), lambda c, builder, s, args: builder.load_atomic(args[0], "acquire", 8)


@intrinsic
def _replace(_: Any, mailbox: Any, old: Any, new: Any) -> Any:
    """Write `new` if the mailbox holds `old`, and say whether it did."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*args, "acq_rel", "acquire"), 1)

    return types.boolean(mailbox, types.int64, types.int64), emit


@kernel
def serve(mailbox: Buffer, thread: int) -> None:
    """A helper's whole life."""
    mailbox = raw(mailbox)
    make_bed(mailbox + 1, thread)
    looks = 0
    while True:
        mail, looks = _peek(mailbox), looks + 1
        if mail > _BUSY and _replace(mailbox, mail, _BUSY):
            _run(mail)
            _replace(mailbox, _BUSY, _AWAKE)
            looks = 0
        elif looks > _PATIENCE and _replace(mailbox, _AWAKE, _ASLEEP):
            sleep(mailbox + 1)
            looks = 0
        elif looks > _SPINS:
            give_way()


@kernel
def launch(job: Buffer, mailboxes: Buffer, members: int, waking: bool) -> tuple[int, int]:
    """Run the first seat here and offer the others to the helpers. Add up the two integers that each returns.

    Without `waking`, helpers that sleep are left to sleep.
    """
    job, mailboxes = raw((job, mailboxes))
    seats = job + HEAD
    for t in range(members):
        seat = seats + t * SEAT
        seat[_JOB], seat[_MEMBER], seat[MEMBERS] = address(job), t, members
        seat[TAKEN] = seat[_EMPTIED] = seat[_RESULTS] = seat[_RESULTS + 1] = 0
    for t in range(1, members):
        mailbox, offer = mailboxes + t * MAILBOX, address(seats + t * SEAT)
        if not _replace(mailbox, _AWAKE, offer) and waking and _replace(mailbox, _ASLEEP, offer):
            wake(mailbox + 1)
    _run(address(seats))
    first, second = seats[_RESULTS], seats[_RESULTS + 1]
    for t in range(1, members):
        mailbox, seat, looks = mailboxes + t * MAILBOX, seats + t * SEAT, 0
        _replace(mailbox, address(seat), _AWAKE)
        while _peek(mailbox) == _BUSY:
            looks += 1
            if looks > _SPINS:
                give_way()
        first, second = first + seat[_RESULTS], second + seat[_RESULTS + 1]
    return first, second
