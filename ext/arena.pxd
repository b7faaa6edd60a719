# An arena allocator: arrays are aligned to a cache line and freed together.

from libc.stdlib cimport calloc, free, malloc

from simd cimport round_up

cdef enum:
    CACHE_LINE = 64

cdef struct Arena:
    void* last_block  # head of a linked list: each block starts with the address of the previous block


cdef inline void* allocate_bytes(Arena* arena, Py_ssize_t byte_count, bint zeroed) except NULL nogil:
    cdef size_t padded_size = sizeof(void*) + CACHE_LINE + byte_count
    cdef void** block = <void**>(calloc(padded_size, 1) if zeroed else malloc(padded_size))
    if block == NULL:
        with gil:
            raise MemoryError
    block[0], arena.last_block = arena.last_block, block
    return <void*>round_up(<Py_ssize_t>(block + 1), CACHE_LINE)


cdef inline void* allocate_zeroed(Arena* arena, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
    """Allocate `count` zero-initialised items of `item_size` bytes."""
    return allocate_bytes(arena, count * item_size, True)


cdef inline double* allocate_doubles(Arena* arena, Py_ssize_t count) except NULL nogil:
    return <double*>allocate_zeroed(arena, count, sizeof(double))


cdef inline float* allocate_floats(Arena* arena, Py_ssize_t count) except NULL nogil:
    return <float*>allocate_zeroed(arena, count, sizeof(float))


cdef inline Py_ssize_t* allocate_indices(Arena* arena, Py_ssize_t count) except NULL nogil:
    return <Py_ssize_t*>allocate_zeroed(arena, count, sizeof(Py_ssize_t))


cdef inline void free_arena(Arena* arena) noexcept nogil:
    cdef void** block
    while arena.last_block != NULL:
        block = <void**>arena.last_block
        arena.last_block = block[0]
        free(block)
